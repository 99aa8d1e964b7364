// Keeps an open page up to date. The pulse is cheap; the page itself is fetched only after a change.
import { labelCells } from "./lists.js";
import { morph } from "./morph.js";

const PULSE_MS = 1500;
const TIMEOUT_MS = 10000;
// Some figures, such as load, change without an event.
const LONGEST_QUIET_MS = 30000;

const main = document.getElementById("main");
const offline = document.getElementById("offline");
const freshness = document.getElementById("freshness");
let loadedAt = Date.now();
let answeredAt = new Date();

async function get(url) {
  const reply = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), cache: "no-store" });
  if (reply.status === 401 || (reply.redirected && new URL(reply.url).searchParams.has("next"))) throw new Error("You are signed out. Reload the page to sign in.");
  if (reply.status === 503 && reply.headers.get("Content-Type") === "application/json") throw new Error((await reply.json()).error.message);
  if (reply.status === 404) throw new Error("What this page shows has been removed.");
  if (reply.status >= 403) throw new Error(`The console answers with error ${reply.status}.`);
  return reply;
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function isOutdated(version) {
  if (main.dataset.live === "off") return false;
  if (main.dataset.live === "always" || main.querySelector("[data-always-live]")) return true;
  if (Date.now() - loadedAt > LONGEST_QUIET_MS) return true;
  return main.dataset.live !== "slow" && String(version) !== main.dataset.version;
}

// The page has a new address, as when its cluster was renamed. A reload would lose what is being typed.
function follow(url, page) {
  history.replaceState(null, "", url + location.hash);
  document.title = page.title;
  for (const part of [".sidebar", "[role=search]", "#messages"]) morph(document.querySelector(part), page.querySelector(part));
  freshness.dataset.pulse = page.getElementById("freshness").dataset.pulse;
}

async function refresh() {
  const pulse = await (await get(freshness.dataset.pulse)).json();
  for (const part of ["freshness", "banners"]) morph(document.getElementById(part), parse(pulse[part]).body);
  // The answer to a form cannot be fetched again, so its parts that must stay live name a page that has them too.
  if (main.dataset.live === "off" && main.querySelector("[data-live-from]")) {
    const parts = main.querySelectorAll("[data-live-from]");
    const other = parse(await (await get(parts[0].dataset.liveFrom)).text());
    for (const part of parts) morph(part, other.getElementById(part.id));
  }
  if (!isOutdated(pulse.version)) return;
  const reply = await get(location.href);
  const page = parse(await reply.text());
  const fresh = page.getElementById("main");
  if (!fresh) return;
  if (reply.redirected) follow(reply.url, page);
  const switcher = document.getElementById("switcher");
  if (switcher?.open === false && page.getElementById("switcher")) morph(switcher, page.getElementById("switcher"));
  labelCells(fresh);
  morph(main, fresh);
  Object.assign(main.dataset, fresh.dataset);
  loadedAt = Date.now();
}

async function loop() {
  const began = Date.now();
  if (!document.hidden) {
    try {
      await refresh();
      answeredAt = new Date();
      offline.hidden = true;
    } catch (error) {
      const cause = error.name === "Error" ? error.message : "The console cannot be reached.";
      const text = `${cause} This page is as it was at ${answeredAt.toLocaleTimeString()}.`;
      if (offline.textContent !== text) offline.textContent = text;
      offline.hidden = false;
    }
  }
  // A slow console is asked less often.
  setTimeout(loop, Math.max(PULSE_MS, Math.min(2 * (Date.now() - began), 5000)));
}

setTimeout(loop, PULSE_MS);
