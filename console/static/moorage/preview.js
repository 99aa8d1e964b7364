// Redraws a form's preview as its fields are filled in. Without this, the form itself shows new warnings before it acts.
const PAUSE_MS = 200;
const TIMEOUT_MS = 10000;
let timer;

// So that typing replaces the present number, and does not add a digit to it.
document.querySelector("[data-previews] input[type=number]")?.select();

document.addEventListener("input", ({ target }) => {
  const group = target.closest("[data-previews]");
  if (!group) return;
  clearTimeout(timer);
  timer = setTimeout(() => redraw(group, group.dataset.previews), PAUSE_MS);
});

function urlFor(group) {
  const url = new URL(location.href);
  for (const { name, value } of group.querySelectorAll("[name]")) url.searchParams.set(name, value);
  return url.href;
}

async function redraw(group, id) {
  const url = urlFor(group);
  const html = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), cache: "no-store" }).then((reply) => reply.text()).catch(() => "");
  if (urlFor(group) !== url) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  const shown = document.getElementById(id);
  const fresh = page.getElementById(id);
  if (fresh) {
    shown.replaceChildren(...fresh.childNodes);
    document.getElementById("confirm").className = page.getElementById("confirm").className;
  } else {
    // What was shown is about other values. Its stamp stays, so that the form still holds back for a warning.
    shown.replaceChildren(...shown.querySelectorAll("input"), "There is no preview just now.");
  }
}
