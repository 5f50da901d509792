// The pieces that workloads and rollouts are both drawn from.

import { h } from "./dom.js";
import { capitalized, count, fullTime, shortImage, STATUSES } from "./format.js";

/** A status or a phase. Its word and its symbol each say it without the color. */
export const badge = (word) => h("span.badge", { "data-is": word }, STATUSES[word] ?? capitalized(word));

export const timeOf = (time, format) => h("time", { datetime: time, title: fullTime(time) }, format(time));

export const image = (name) => h("code", { title: name }, shortImage(name));

export function causeList(causes = []) {
  return causes.length > 0 && h("ul.causes", causes.map(cause));
}

function cause({ reason, message, count: affected, examples = [], object }) {
  const others = affected - examples.length;
  const named = examples.join(", ") + (others > 0 ? ` and ${count(others)} more` : "");
  const where = [object && `${object.kind} ${object.name}`, examples.length ? named : affected > 1 && `${affected} times`];
  return h("li", h("p", h("strong", reason), " ", message), h("p.muted", where.filter(Boolean).join(": ")));
}
