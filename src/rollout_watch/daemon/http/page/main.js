// Puts the page together: who may see it, when it is connected, and when it is drawn.

import { access, token } from "./api.js";
import { Connection } from "./connection.js";
import { connectControls } from "./controls.js";
import { find, throttled } from "./dom.js";
import { onFilters } from "./filters.js";
import { count } from "./format.js";
import { showFreshness } from "./freshness.js";
import { RolloutDialog } from "./rollout.js";
import { Timeline } from "./timeline.js";
import { Workloads } from "./workloads.js";

const DRAW_INTERVAL = 250;
const HISTORY_INTERVAL = 1000;
// Stuck and recovered rollouts, and the causes seen, reach the history without a `rollout` event.
const HISTORY_POLL = 5000;

const connection = new Connection();
const workloads = new Workloads(draw);
const histories = [new Timeline(), new RolloutDialog()];
const login = find("#login");

function draw() {
  const { store } = connection;
  const state = showFreshness(connection);
  find("main").hidden = find("#scope").hidden = !store;
  find("#connection").hidden = !login.hidden;
  find("#forget").hidden = !store || !token.get();
  const counts = workloads.show(store?.objects ?? new Map(), { isLive: state === "live" });
  const news = state === "live" ? counts.Failed && `${count(counts.Failed)} failed` : store && (state === "incomplete" ? "Incomplete" : "Stale");
  document.title = news ? `${news} · rollout-watch` : "rollout-watch";
}

function followFilters() {
  draw();
  if (connection.store) for (const view of histories) view.followFilters();
}

const refreshHistory = throttled(HISTORY_INTERVAL, () => {
  if (!connection.live) return;
  for (const view of histories) view.refresh();
  followFilters();
});

function askForToken({ wasRefused }) {
  token.forget();
  connection.stop();
  connection.store = null;
  for (const view of histories) view.clear();
  login.hidden = false;
  find("#refused").hidden = !wasRefused;
  find("#token").focus();
  draw();
}

login.addEventListener("submit", (submission) => {
  submission.preventDefault();
  token.set(find("#token").value.trim());
  login.reset();
  login.hidden = true;
  connection.start();
});
access.addEventListener("unauthorized", () => askForToken({ wasRefused: Boolean(token.get()) }));
find("#forget").addEventListener("click", () => askForToken({ wasRefused: false }));

// A browser allows six connections to a host, so a tab that nobody sees gives its own up.
function connectIfVisible() {
  if (document.hidden) connection.stop();
  else if (login.hidden) connection.start();
}

connectControls();
onFilters(followFilters);
connection.addEventListener("change", throttled(DRAW_INTERVAL, draw));
connection.addEventListener("rollout", refreshHistory);
setInterval(refreshHistory, HISTORY_POLL);
document.addEventListener("visibilitychange", connectIfVisible);
connectIfVisible();
