// Every page works without this. It only fetches the server's own pages and moves parts of them
// into the one that is open, so it never makes markup from text.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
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
  const target = results && page.getElementById("results") ? "results" : "main";
  document.getElementById(target).replaceWith(page.getElementById(target));
  document.title = page.title;
  history[results ? "replaceState" : "pushState"](null, "", address);
  if (!results) {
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

// Parts of a session that come when they are wanted.
async function load(link) {
  const part = await fetchPart(link, link.dataset.load);
  if (part) link.replaceWith(part);
}

async function loadMore(link) {
  const part = await fetchPart(link, "conversation");
  if (!part) return;
  const isEarlier = link.dataset.more === "earlier";
  part.querySelector(`:scope > [data-more="${isEarlier ? "later" : "earlier"}"]`)?.remove();
  const below = link.nextElementSibling;
  const top = below?.getBoundingClientRect().top;
  link.replaceWith(...part.children);
  if (isEarlier) scrollBy(0, below.getBoundingClientRect().top - top);
  watchForTheEnd();
}

const endWatcher = new IntersectionObserver(
  (seen) => seen.filter((each) => each.isIntersecting).forEach((each) => loadMore(each.target)),
  { rootMargin: "600px" },
);

function watchForTheEnd() {
  endWatcher.disconnect();
  all('main > [data-part] > [data-more="later"]').forEach((link) => endWatcher.observe(link));
}

// Marks the words of the hit that led here, and gives their ranges.
function markWords(words) {
  const ranges = [];
  for (const element of all(".wanted :is(.prose, .inside)")) {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      const node = texts.currentNode;
      for (const word of words) {
        for (let at = node.data.indexOf(word); at >= 0; at = node.data.indexOf(word, at + 1)) {
          const range = new Range();
          range.setStart(node, at);
          range.setEnd(node, at + word.length);
          ranges.push(range);
        }
      }
    }
  }
  globalThis.CSS.highlights?.set("found", new Highlight(...ranges.slice(0, 1000)));
  return ranges;
}

function goToWhatWasAskedFor() {
  const wanted = document.querySelector(".wanted");
  const words = document.querySelector("[data-words]")?.dataset.words.split(" ").filter(Boolean);
  const [first] = markWords(words ?? []);
  if (document.querySelector("[data-at-end]")) all(".exchange").at(-1)?.scrollIntoView();
  if (!wanted) return;
  const exchange = wanted.closest(".exchange") ?? wanted;
  exchange.focus({ preventScroll: true, focusVisible: false });
  if (exchange.getBoundingClientRect().top > innerHeight / 2) exchange.scrollIntoView();
  // A hit may lie far down a long reply, or inside a box that scrolls.
  const box = first?.startContainer.parentElement.closest(".code");
  if (box) box.scrollTop += first.getBoundingClientRect().top - box.getBoundingClientRect().top - 60;
  const place = (first ?? wanted).getBoundingClientRect().top;
  if (place > innerHeight * 0.8) scrollBy(0, place - innerHeight / 2);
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
addEventListener(
  "toggle",
  (event) => event.target.open && all(":scope > .inside > [data-load]", event.target).forEach(load),
  true,
);
// Only a search changes the page without loading one, so going back from it must load.
addEventListener("popstate", () => document.getElementById("query") && !location.hash && location.reload());
addEventListener("DOMContentLoaded", () => {
  all("main > [data-load]").forEach(load);
  all(".from-end").forEach((box) => (box.scrollLeft = box.scrollWidth));
  goToWhatWasAskedFor();
  watchForTheEnd();
});
