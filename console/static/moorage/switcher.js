// The cluster switcher's keys and counts. Without them it is a list of links that folds open.
const TIMEOUT_MS = 10000;
const switcher = () => document.getElementById("switcher");
const links = () => [...switcher().querySelectorAll("li:not([hidden]) a")];

function close() {
  const hadFocus = switcher().contains(document.activeElement);
  switcher().open = false;
  if (hadFocus) switcher().querySelector("summary").focus();
}

function narrow(box) {
  const text = box.value.trim().toLowerCase();
  const [all, ...clusters] = switcher().querySelectorAll("li");
  all.hidden = Boolean(text);
  for (const item of clusters) item.hidden = !item.querySelector("span").textContent.toLowerCase().includes(text);
  switcher().querySelector("[role=status]").hidden = links().length > 0;
}

// A whole name wins over a longer one that comes before it.
function pick(text) {
  const named = (link) => link.querySelector("span").textContent.toLowerCase() === text.trim().toLowerCase();
  (links().find(named) ?? links()[0])?.click();
}

function focusInside() {
  const current = switcher().querySelector("[aria-current]") ?? links()[0];
  current?.scrollIntoView({ block: "nearest" });
  // On a phone, the keyboard would cover the list.
  const box = matchMedia("(pointer: fine)").matches && switcher().querySelector("input");
  (box || current)?.focus();
}

async function showProblems() {
  const options = { signal: AbortSignal.timeout(TIMEOUT_MS), cache: "no-store" };
  // The page itself says so when the console cannot be reached.
  const counts = await fetch(switcher().dataset.counts, options).then((reply) => reply.json()).catch(() => ({}));
  for (const badge of switcher().querySelectorAll("[data-problems-of]")) {
    const count = counts[badge.dataset.problemsOf];
    badge.hidden = !(count > 0);
    badge.textContent = count > 0 ? `${count} problem${count > 1 ? "s" : ""}` : "";
  }
}

document.addEventListener("toggle", ({ target }) => {
  if (target !== switcher() || !target.open) return;
  if (!target.querySelector("nav").contains(document.activeElement)) focusInside();
  showProblems();
}, true);

document.addEventListener("input", ({ target }) => {
  if (target.matches("#switcher input")) narrow(target);
});

document.addEventListener("keydown", (event) => {
  if (!switcher() || event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target.closest("input:not([type=checkbox], [type=radio]), textarea, select");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!switcher().open) {
    if (event.key !== "c" || typing) return;
    switcher().open = true;
    focusInside();
  } else if (event.key === "Escape") close();
  else if (step) links().at((Math.max(links().indexOf(event.target), step > 0 ? -1 : 0) + step) % links().length)?.focus();
  else if (event.key === "Enter" && typing) pick(typing.value);
  else return;
  event.preventDefault();
});

for (const type of ["click", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    if (switcher()?.open && !switcher().contains(target)) switcher().open = false;
  });
}
