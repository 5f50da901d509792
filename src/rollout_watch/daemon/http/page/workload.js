// One workload's row. A row in trouble shows all that is known; a healthy one is a single line.

import { h } from "./dom.js";
import { link, only } from "./filters.js";
import { count, moment, whereabouts } from "./format.js";
import { badge, causeList, image, timeOf } from "./parts.js";

export function workloadRow(event) {
  const { object, status, message, assumed, images = [] } = event;
  const isCurrent = status === "Current";
  return h(
    "div.workload",
    { "data-is": status },
    badge(status),
    h("p.who", link("a", only(object), object.name), " ", h("span.muted", whereabouts(object))),
    h("p.images", images.map(image)),
    h("p.progress", progress(event.progress), assumed && h("span.tag", { title: message }, "assumed")),
    !isCurrent && explanation(event),
  );
}

function progress({ desired, updated, available, succeeded }) {
  const bar = (word, value) =>
    desired !== undefined &&
    value !== undefined &&
    h("span.count", h("progress", { max: desired || 1, value, "aria-hidden": true }), `${count(value)}/${count(desired)} ${word}`);
  return [bar("available", available), bar("succeeded", succeeded), updated < desired && bar("updated", updated)];
}

function explanation({ reason, message, time, causes, children, hint }) {
  return h(
    "div.explanation",
    h("p", message, "\u00a0 ", h("span.muted", !message.includes(reason) && `${reason}, `, "changed ", timeOf(time, moment))),
    tree(children),
    causeList(causes),
    hint && h("p.hint", hint),
  );
}

function tree(children = []) {
  const branch = ({ object, status, message, children: below }) =>
    h("li", h("p", badge(status), ` ${object.kind} `, h("strong", object.name), " ", h("span.muted", message)), tree(below));
  return children.length > 0 && h("ul.tree", children.map(branch));
}
