// The timeline of rollouts, newest first, as /v1/rollouts gives it.

import { explain, getJson } from "./api.js";
import { find, h, KeyedList, setText } from "./dom.js";
import { filters, link, queryOf } from "./filters.js";
import { clock, day, duration, shortImage, whereabouts } from "./format.js";
import { badge, timeOf } from "./parts.js";

const PAGE = 50;

export class Timeline {
  #list = new KeyedList(find("#rollouts ol"));
  #more = find("#rollouts .more");
  #pages = 1;
  /** The filters of the latest request, and whether it is still under way. */
  #request = { scope: null, isOpen: false };

  constructor() {
    this.#more.addEventListener("click", () => {
      this.#pages += 1;
      this.#load(this.#request.scope);
    });
  }

  /** Reads all the pages shown again, since a rollout on any of them may have ended. */
  refresh() {
    if (this.#request.isOpen) this.followFilters();
    else this.#load(scopeOf(filters));
  }

  followFilters() {
    if (scopeOf(filters) !== this.#request.scope) this.#load(scopeOf(filters));
  }

  clear() {
    this.#request = { scope: null, isOpen: false };
    this.#list.show([]);
  }

  async #load(scope) {
    if (scope !== this.#request.scope) {
      this.#pages = 1;
      this.#list.show([]);
    }
    const request = (this.#request = { scope, isOpen: true });
    const { items, hasMore, behind, error } = await read(this.#pages).catch((error) => ({ error }));
    request.isOpen = false;
    if (request !== this.#request) return;
    const problem = error ? explain(error) : behind && "the daemon cannot write its history";
    setText(find("#rollouts .problem"), problem ? `The timeline is stale: ${problem}.` : "");
    if (error) return;
    this.#list.show(withDays(items));
    this.#more.hidden = !hasMore;
    setText(find("#rollouts .empty"), items.length ? "" : scope ? "No rollout matches the filters." : "No rollouts yet.");
  }
}

const scopeOf = ({ namespace, kind, name, phase, hours }) => String(queryOf({ namespace, kind, name, phase, hours }));

async function read(pages) {
  const { namespace, kind, name, phase, hours } = filters;
  const since = hours && `${hours}h`;
  const items = [];
  let next, behind;
  do {
    const query = queryOf({ namespace, kind, name, phase, since, limit: PAGE, continue: next });
    const page = await getJson(`v1/rollouts?${query}`);
    items.push(...page.items);
    next = page.continue;
    behind = page.behind;
  } while (next && --pages);
  return { items, hasMore: Boolean(next), behind };
}

function withDays(items) {
  return items.flatMap((item, index) => {
    const row = { key: item.id, version: JSON.stringify(item), draw: () => entry(item) };
    const date = day(item.started);
    if (index && date === day(items[index - 1].started)) return [row];
    return [{ key: date, version: date, draw: () => h("h3", date) }, row];
  });
}

function entry(item) {
  const { object, phase, rollback, causes } = item;
  const isTrouble = phase === "failed" || phase === "stuck";
  return link(
    "a.rollout",
    { rollout: item.id },
    timeOf(item.started, clock),
    h("p.who", h("strong", object.name), " ", h("span.muted", whereabouts(object))),
    badge(phase),
    h("p.change", rollback && h("span.tag", "rollback"), imageChanges(item)),
    h("p.took.muted", typeof item.duration === "number" && duration(item.duration)),
    isTrouble && h("p.why", causes?.length ? causes.map((cause) => cause.reason).join(", ") : item.message),
  );
}

/** The images that changed, such as "web:v1 → v2"; all of them if none did. */
function imageChanges({ images, previousImages }) {
  const before = previousImages ?? [];
  const changed = images.filter((name) => !before.includes(name));
  const repository = (name) => name.replace(/(:[^/@]*)?(@.*)?$/, "");
  return (changed.length ? changed : images).map((name) => {
    const old = before.find((other) => !images.includes(other) && repository(other) === repository(name));
    const version = shortImage(name).replace(/^[^:@]*:?/, "") || "latest";
    return h("code", { title: name }, old ? `${shortImage(old)} → ${version}` : shortImage(name));
  });
}
