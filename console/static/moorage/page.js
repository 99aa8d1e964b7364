// The small behaviours of every page. Listeners sit on the document, because a live page's elements come and go.
import "./lists.js";
import "./live.js";
import "./log.js";
import "./tail.js";
import "./preview.js";
import "./switcher.js";
import "./times.js";

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input:not([type=checkbox], [type=radio]), textarea, select")) return;
  event.preventDefault();
  document.getElementById("search").select();
  document.getElementById("search").focus();
});

const clicks = {
  "[data-copy]": copy,
  "[data-theme-toggle]": toggleTheme,
  ".menu-toggle, .filter-toggle": (button) => button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false"),
  "[data-select-all]": (box) => {
    for (const other of document.getElementsByName(box.dataset.selectAll)) other.checked = box.checked;
  },
};
document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(clicks)) {
    const element = event.target.closest(selector);
    if (element) act(element);
  }
});

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-submit-on-change] select")) event.target.form.requestSubmit();
});

// The console acts once on a repeat too, but a browser drops the first answer, and with it a new session's cookie.
const DOUBLE_CLICK_MS = 1000;
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (Date.now() - form.dataset.sentAt < DOUBLE_CLICK_MS) event.preventDefault();
  else form.dataset.sentAt = Date.now();
});

// Keeps blank filters out of links that people share.
document.addEventListener("formdata", (event) => {
  if (!event.target.matches(".filters")) return;
  for (const [name, value] of [...event.formData]) if (value === "") event.formData.delete(name);
}, true);

async function copy(button) {
  const text = button.dataset.copy;
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Over plain HTTP there is no clipboard API.
    document.addEventListener("copy", (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    }, { once: true });
    document.execCommand("copy");
  }
  button.parentElement.classList.add("copied");
  setTimeout(() => button.parentElement?.classList.remove("copied"), 1200);
}

function toggleTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
}
