// The list of workloads: filtered, trouble first, and only as many rows as someone asked to see.

import { chosenStatuses, showChoices } from "./controls.js";
import { find, KeyedList, setText } from "./dom.js";
import { filters } from "./filters.js";
import { count, STATUSES } from "./format.js";
import { workloadRow } from "./workload.js";

const ROWS = 100;
const RANKS = Object.keys(STATUSES);

export class Workloads {
  #list = new KeyedList(find("#workloads ul"));
  #more = find("#workloads .more");
  #limit = ROWS;

  constructor(redraw) {
    this.#more.addEventListener("click", () => {
      this.#limit += ROWS;
      redraw();
    });
  }

  /** Returns how many of the objects in scope have each status. */
  show(objects, { isLive }) {
    const { namespaces, kinds, counts, matches } = select(objects);
    showChoices({ namespaces, kinds, counts });
    matches.sort((a, b) => a.rank - b.rank || (a.key < b.key ? -1 : 1));
    const shown = matches.slice(0, this.#limit);
    this.#list.show(shown.map(({ key, event }) => ({ key, version: event, draw: () => workloadRow(event) })));
    const rest = matches.length - shown.length;
    setText(this.#more, rest ? `Show more (${count(rest)} not shown)` : "");
    const none = isLive ? "The daemon watches no workloads." : "No workloads are known yet.";
    setText(find("#workloads .empty"), shown.length ? "" : objects.size ? "No workload matches the filters." : none);
    return counts;
  }
}

function select(objects) {
  const [namespaces, kinds, counts, matches] = [new Set(), new Set(), {}, []];
  const words = filters.q.toLowerCase().split(/\s+/).filter(Boolean);
  const statuses = chosenStatuses();
  for (const [key, event] of objects) {
    const { object, status } = event;
    namespaces.add(object.namespace ?? "");
    kinds.add(object.kind);
    if (!isInScope(object) || !words.every((word) => searchText(event).includes(word))) continue;
    counts[status] = (counts[status] ?? 0) + 1;
    if (!statuses.length || statuses.includes(status)) matches.push({ key, event, rank: rank(event) });
  }
  return { namespaces, kinds, counts, matches };
}

function isInScope({ namespace, kind, name }) {
  return (
    (!filters.namespace || namespace === filters.namespace) &&
    (!filters.kind || kind.toLowerCase() === filters.kind.toLowerCase()) &&
    (!filters.name || name === filters.name)
  );
}

/** Within a status, those with a known cause come first. */
const rank = ({ status, causes }) => RANKS.indexOf(status) * 2 + (causes.length ? 0 : 1);

function searchText(event) {
  const { object, reason, message, causes, images = [] } = event;
  return (event.searchText ??= [
    `${object.kind} ${object.namespace ?? ""}/${object.name} ${reason} ${message}`,
    ...images,
    ...causes.map((cause) => `${cause.reason} ${cause.message} ${cause.examples ?? ""}`),
  ].join(" ").toLowerCase());
}
