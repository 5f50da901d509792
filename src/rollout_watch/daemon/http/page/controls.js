// The controls that set the filters, and the keys that work anywhere on the page.

import { find, h, setText } from "./dom.js";
import { filters, onFilters, setFilters } from "./filters.js";
import { count, STATUSES } from "./format.js";

const toggles = new Map();

export function connectControls() {
  for (const name of ["namespace", "kind", "phase", "hours"]) {
    find(`#${name}`).addEventListener("change", ({ target }) => setFilters({ [name]: target.value }));
  }
  find("#q").addEventListener("input", ({ target }) => setFilters({ q: target.value }, { replace: true }));
  find("#name").addEventListener("click", () => setFilters({ namespace: "", kind: "", name: "" }));
  find("#to-workloads").addEventListener("click", () => setFilters({ view: "" }));
  find("#to-rollouts").addEventListener("click", () => setFilters({ view: "rollouts" }));
  for (const status of Object.keys(STATUSES)) {
    toggles.set(status, find("#statuses").appendChild(h("button", { "data-is": status })));
    toggles.get(status).addEventListener("click", () => toggle(status));
  }
  addEventListener("keydown", onKey);
  onFilters(showFilters);
  showFilters();
}

export const chosenStatuses = () => filters.status.split(",").filter(Boolean);

/** What there is to choose from: the objects' namespaces and kinds, and how many have each status. */
export function showChoices({ namespaces, kinds, counts }) {
  offer(find("#namespace"), "All namespaces", namespaces, filters.namespace);
  offer(find("#kind"), "All kinds", kinds, filters.kind);
  for (const [status, button] of toggles) {
    const isChosen = chosenStatuses().includes(status);
    const isShown = counts[status] || isChosen || status === "Failed" || button === document.activeElement;
    setText(button, isShown ? `${count(counts[status] ?? 0)} ${STATUSES[status].toLowerCase()}` : "");
    button.setAttribute("aria-pressed", isChosen);
    button.classList.toggle("none", !counts[status]);
  }
}

function showFilters() {
  for (const name of ["q", "phase", "hours"]) {
    if (find(`#${name}`).value !== filters[name]) find(`#${name}`).value = filters[name];
  }
  setText(find("#name"), filters.name && `Only ${filters.name} ✕`);
  const view = filters.view === "rollouts" ? "rollouts" : "workloads";
  find("main").dataset.view = view;
  for (const button of find("nav").children) button.setAttribute("aria-pressed", button.id === `to-${view}`);
}

function toggle(status) {
  const chosen = new Set(chosenStatuses());
  if (!chosen.delete(status)) chosen.add(status);
  setFilters({ status: [...chosen].join(",") });
}

function offer(select, anything, found, chosen) {
  const values = [...new Set(["", chosen, ...found])].sort();
  // New options would close a menu that is open.
  if (values.join() !== [...select.options].map((option) => option.value).join() || !select.length) {
    select.replaceChildren(...values.map((value) => new Option(value || anything, value)));
  }
  if (select.value !== chosen) select.value = chosen;
}

function onKey(press) {
  if (press.ctrlKey || press.metaKey || press.altKey || press.target.closest("input, select, dialog")) return;
  if (press.key === "/") {
    press.preventDefault();
    if (!find("#q").offsetParent) setFilters({ view: "" });
    find("#q").focus();
  } else if (press.key === "w" || press.key === "r") {
    const view = press.key === "r" ? "rollouts" : "workloads";
    if (!find(`#${view}`).offsetParent) setFilters({ view });
    find(`#${view} li a`)?.focus();
  } else if (press.key === "j" || press.key === "k") {
    const list = press.target.closest("section") ?? find(`#${find("main").dataset.view}`);
    const links = [...list.querySelectorAll("li a")];
    links[Math.max(0, links.indexOf(press.target) + (press.key === "j" ? 1 : -1))]?.focus();
  }
}
