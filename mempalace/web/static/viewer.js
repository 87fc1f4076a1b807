// Every page works without this. It only fetches the server's own pages and moves parts of them
// into the one that is open, so it never makes markup from text. It follows reading.js.
const TYPING_PAUSE = 120;

// Themes. This runs before the page is drawn, so that it does not flash.
try {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
} catch { /* a file may have no storage */ }

function switchTheme() {
  const root = document.documentElement;
  const now = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark");
  root.dataset.theme = now === "dark" ? "light" : "dark";
  try {
    localStorage.setItem("theme", root.dataset.theme);
  } catch { /* as above */ }
}

// Null if the server is gone, or has been started again with another token.
async function fetchPage(address, signal) {
  const offline = document.getElementById("offline");
  try {
    const response = await fetch(address, { signal });
    offline.hidden = response.status !== 403;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return page.getElementById("main") ? page : null;
  } catch (error) {
    if (error.name !== "AbortError") offline.hidden = false;
    return null;
  }
}

async function fetchPart(link, name) {
  if (link.hasAttribute("aria-busy")) return null;
  link.setAttribute("aria-busy", "true");
  const page = await fetchPage(link.href);
  link.removeAttribute("aria-busy");
  return page?.querySelector(`[data-part="${name}"], [data-part="error"]`);
}

// Search as you type, from any page.
let searching = new AbortController();
let pause = 0;
let latestSearch = Promise.resolve();

async function showResults(address) {
  searching.abort();
  searching = new AbortController();
  const results = document.getElementById("results");
  results?.setAttribute("aria-busy", "true");
  const page = await fetchPage(address, searching.signal);
  if (!page) return;
  keepPlace();
  const target = results && page.getElementById("results") ? "results" : "main";
  document.getElementById(target).replaceWith(page.getElementById(target));
  document.title = page.title;
  history[results ? "replaceState" : "pushState"](null, "", address);
  if (!results) {
    history.scrollRestoration = "auto";
    all("nav [aria-current]").forEach((link) => link.removeAttribute("aria-current"));
    scrollTo(0, 0);
  }
}

function search() {
  clearTimeout(pause);
  pause = 0;
  const given = [...new FormData(document.getElementById("search"))].filter(([, value]) => value);
  latestSearch = showResults(`/search?${new URLSearchParams(given)}`);
  return latestSearch;
}

// The keyboard.
function move(step) {
  const stops = all("[data-stop]").filter((stop) => !stop.closest("details:not([open])"));
  const here = stops.indexOf(document.activeElement.closest("[data-stop]"));
  const inView = stops.findIndex((stop) => stop.getBoundingClientRect().bottom > 80);
  const next = stops[here < 0 ? inView : here + step];
  if (!next) return step < 0 && document.getElementById("query")?.focus();
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: next.matches(".exchange") ? "start" : "nearest" });
}

function unfold() {
  const folds = all(".fold", document.activeElement.closest(".exchange") ?? document);
  const open = folds.some((fold) => !fold.open);
  folds.forEach((fold) => (fold.open = open));
}

async function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const query = document.getElementById("query");
  const inHits = event.target.closest(".hits");
  let action;
  if (event.target === query) {
    action = { ArrowDown: () => move(1), Escape: () => query.blur() }[event.key];
  } else if (!event.target.matches("input, select")) {
    action = {
      "/": query && (() => (query.focus(), query.select())),
      j: () => move(1),
      k: () => move(-1),
      ArrowDown: inHits && (() => move(1)),
      ArrowUp: inHits && (() => move(-1)),
      o: unfold,
      p: switchPlain,
      t: switchTheme,
    }[event.key];
  }
  if (!action) return;
  event.preventDefault();
  if (event.target === query) await (pause ? search() : latestSearch);
  action();
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(code);
  }
}

function onClick(event) {
  const target = event.target.closest("a, button");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const actions = {
    themeSwitch: switchTheme,
    plainSwitch: switchPlain,
    copy,
    load,
    more: loadMore,
    results: (link) => showResults(link.href),
  };
  const name = Object.keys(actions).find((key) => key in target.dataset);
  if (!name) return;
  event.preventDefault();
  actions[name](target);
}

function onSubmit(event) {
  const form = event.target;
  if (form.id === "search") {
    event.preventDefault();
    search().then(() => move(1));
  } else if (form.dataset.slow) {
    Object.assign(event.submitter, { textContent: form.dataset.slow, disabled: true });
  }
}

addEventListener("keydown", onKey);
addEventListener("click", onClick);
addEventListener("submit", onSubmit);
addEventListener("input", (event) => {
  if (event.target.form?.id !== "search") return;
  clearTimeout(pause);
  pause = setTimeout(search, TYPING_PAUSE);
});
// Only a search changes the page without loading one, so going back from it must load.
addEventListener("popstate", () => {
  if (location.pathname === "/search" || document.getElementById("results")) location.reload();
});
addEventListener("DOMContentLoaded", () => {
  all("[data-at-once]").forEach(load);
  all(".from-end").forEach((box) => (box.scrollLeft = box.scrollWidth));
  if (!document.getElementById("news")) return;
  const address = new URL(location);
  ["forgot", "warning"].forEach((name) => address.searchParams.delete(name));
  history.replaceState(history.state, "", address);
});
