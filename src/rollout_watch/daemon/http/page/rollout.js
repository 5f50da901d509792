// The one rollout that the URL names, in a dialog.

import { explain, getJson } from "./api.js";
import { find, h, refill } from "./dom.js";
import { filters, link, only, setFilters } from "./filters.js";
import { duration, fullTime, whereabouts } from "./format.js";
import { badge, causeList } from "./parts.js";

export class RolloutDialog {
  #dialog = find("dialog");
  #id = "";
  #shown = null;

  constructor() {
    const dismiss = () => setFilters({ rollout: "" });
    find("dialog .close").addEventListener("click", dismiss);
    this.#dialog.addEventListener("cancel", dismiss);
    this.#dialog.addEventListener("click", ({ target }) => target === this.#dialog && dismiss());
  }

  followFilters() {
    if (filters.rollout === this.#id) return;
    this.clear();
    this.#id = filters.rollout;
    if (!this.#id) return;
    this.#show("", () => [h("p.muted", "Loading")]);
    this.#dialog.showModal();
    this.refresh();
  }

  async refresh() {
    const id = this.#id;
    if (!id) return;
    const item = await getJson(`v1/rollouts/${encodeURIComponent(id)}`).catch((error) => explain(error));
    if (id !== this.#id) return;
    if (typeof item === "string") this.#show(item, () => [h("p.problem", `This rollout cannot be shown: ${item}.`)]);
    else this.#show(JSON.stringify(item), () => details(item));
  }

  clear() {
    this.#id = "";
    this.#dialog.close();
    this.#show(null, () => []);
  }

  #show(version, draw) {
    if (version !== this.#shown) refill(find("dialog article"), ...draw());
    this.#shown = version;
  }
}

function details(item) {
  const { object } = item;
  const names = (images) => images?.length > 0 && images.map((name) => h("p", h("code", name)));
  const facts = {
    Phase: [badge(item.phase), " ", item.rollback && h("span.tag", "rollback"), h("p", item.message)],
    Started: fullTime(item.started),
    Duration: typeof item.duration === "number" && duration(item.duration),
    "Images before": names(item.previousImages),
    "Images after": names(item.images),
    "Changed by": item.manager,
    "Change cause": item.changeCause,
    Generation: String(object.generation ?? ""),
    "Causes seen": causeList(item.causes),
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return [
    h("h2", object.name, " ", h("span.muted", whereabouts(object))),
    h("dl", known.flatMap(([term, value]) => [h("dt", term), h("dd", value)])),
    link("a", { ...only(object), view: "" }, "Its status now, and its other rollouts"),
  ];
}
