// Shows the page that the address names, and keeps it current while it is shown.

import { alerts } from "./alerts.js";
import { get } from "./api.js";
import { live } from "./live.js";
import { lookup } from "./lookup.js";
import { route } from "./route.js";
import { search } from "./search.js";
import { tables } from "./tables.js";
import { badge, element, refresh } from "./view.js";

/** @type {[name: string, title: string, fill: (page: import("./view.js").Page) => Promise<void>][]} */
const PAGES = [
  ["live", "Live", live],
  ["lookup", "Look up", lookup],
  ["tables", "Tables", tables],
  ["search", "Search", search],
  ["alerts", "Alerts", alerts],
  ["route", "Route", route],
];

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * @param {number} ms
 * @param {() => Promise<void>} work
 * @param {() => boolean} isWanted
 */
async function repeat(ms, work, isWanted = () => true) {
  while (isWanted()) {
    if (!document.hidden) await work();
    await new Promise((resolve) => setTimeout(resolve, ms));
  }
}

function show() {
  const [name, title, fill] = PAGES.find(([name]) => `#${name}` === location.hash) ?? PAGES[0];
  const [main, error] = [element("div"), element("p", { className: "error", role: "alert" })];
  /** @param {() => Promise<void>} work */
  const attempt = (work) =>
    work().then(
      () => error.replaceChildren(),
      (why) => error.replaceChildren(why.message),
    );
  document.title = `${title} · numdip`;
  for (const link of find("nav").querySelectorAll("a"))
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  find("main").replaceChildren(element("h1", {}, title), error, main);
  attempt(() =>
    fill({
      main,
      attempt,
      every: (ms, work) =>
        repeat(
          ms,
          () => attempt(work),
          () => main.isConnected,
        ),
    }),
  );
}

async function showHealth() {
  const { status, shared } = await get("healthz").catch(() => ({
    status: "unreachable",
    shared: undefined,
  }));
  const standing =
    shared?.silent && shared.standing === "joined"
      ? `${shared.silent} silent`
      : shared?.standing.replace("_", " ");
  const words = shared ? `${shared.sites} sites, ${standing}` : status;
  refresh(find("#health"), badge(words, status === "ok" ? "good" : shared ? "warn" : "bad"));
}

find("nav").append(...PAGES.map(([name, title]) => element("a", { href: `#${name}` }, title)));
addEventListener("hashchange", () => {
  find("main").focus();
  show();
});
show();
repeat(3000, showHealth);
