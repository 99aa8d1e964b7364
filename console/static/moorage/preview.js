// Redraws a form's preview as its number is typed. Without this, the form itself shows new warnings before it acts.
const PAUSE_MS = 200;
const TIMEOUT_MS = 10000;
let timer;

// So that typing replaces the present number, and does not add a digit to it.
document.querySelector("[data-previews] input")?.select();

document.addEventListener("input", ({ target }) => {
  const id = target.closest("[data-previews]")?.dataset.previews;
  if (!id) return;
  clearTimeout(timer);
  timer = setTimeout(() => redraw(target, id), PAUSE_MS);
});

async function redraw(input, id) {
  const typed = input.value;
  const url = new URL(location.href);
  url.searchParams.set(input.name, typed);
  const html = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), cache: "no-store" }).then((reply) => reply.text()).catch(() => "");
  if (input.value !== typed) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  const shown = document.getElementById(id);
  const fresh = page.getElementById(id);
  if (fresh) {
    shown.replaceChildren(...fresh.childNodes);
    document.getElementById("confirm").className = page.getElementById("confirm").className;
  } else {
    // What was shown is about another number. Its stamp stays, so that the form still holds back for a warning.
    shown.replaceChildren(shown.querySelector("input"), "There is no preview just now.");
  }
}
