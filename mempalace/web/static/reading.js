// Reading a session: its parts that come on demand, plain text, a hit, and the reader's place.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const conversation = () => document.querySelector('main > [data-part="conversation"]');
const topOf = (thing) => thing.getBoundingClientRect().top;

// Parts that come when they are wanted.
const loading = new WeakMap();

function load(link) {
  const fetching = async () => {
    const part = await fetchPart(link, link.dataset.load);
    if (part) link.replaceWith(part);
    else loading.delete(link);
    showPlain();
  };
  if (!loading.has(link)) loading.set(link, fetching());
  return loading.get(link);
}

const loadInside = (fold) => Promise.all(all(":scope > .inside > [data-load]", fold).map(load));

async function loadMore(link) {
  const part = await fetchPart(link, "conversation");
  if (!part) return;
  const isEarlier = link.dataset.more === "earlier";
  part.querySelector(`:scope > [data-more="${isEarlier ? "later" : "earlier"}"]`)?.remove();
  all(":scope > .exchange", part).forEach((exchange) => (exchange.dataset.added = ""));
  const below = link.nextElementSibling;
  const top = below && topOf(below);
  link.replaceWith(...part.children);
  showPlain();
  if (isEarlier && below) scrollBy(0, topOf(below) - top);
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

// Each message as it is stored.
let isPlain = false;
try {
  isPlain = sessionStorage.getItem("plain") === "true";
} catch { /* a file may have no storage */ }

function showPlain() {
  document.documentElement.classList.toggle("is-plain", isPlain);
  all("[data-plain-switch]").forEach((button) => button.setAttribute("aria-pressed", isPlain));
  for (const each of all("[data-plain]")) {
    const shown = each.querySelector(":scope > .verbatim");
    if (!isPlain) shown?.remove();
    if (!isPlain || shown) continue;
    const fields = { className: "verbatim", textContent: each.dataset.plain };
    each.append(Object.assign(document.createElement("pre"), fields));
  }
}

function switchPlain() {
  const exchange = scrollY > 0 && exchangeInView();
  const top = exchange && Math.max(topOf(exchange), 0);
  isPlain = !isPlain;
  try {
    sessionStorage.setItem("plain", isPlain);
  } catch { /* as above */ }
  showPlain();
  if (exchange) scrollBy(0, topOf(exchange) - top);
}

// A hit. Formatting keeps every letter, so its drawer is found by its letters alone.
const lettersOf = (text) => text.replace(/[^\p{L}\p{N}]+/gu, "");

function wantedTexts() {
  const nodes = [];
  for (const element of all(".wanted .text")) {
    const shown = element.querySelector(":scope > .verbatim") ?? element;
    const walker = document.createTreeWalker(shown, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) nodes.push(walker.currentNode);
  }
  return nodes;
}

function rangeIn(node, start, length) {
  const range = new Range();
  range.setStart(node, start);
  range.setEnd(node, start + length);
  return range;
}

// Where the drawer begins. If it is not shown as one stretch, as in a diff, where a part of it does.
function startOf(sought, nodes) {
  const pieces = nodes.map((node) => lettersOf(node.data));
  const whole = pieces.join("");
  const parts = [sought, ...sought.split("\n").filter((line) => line.length > 12)].map(lettersOf);
  const isTelling = (part) => part && whole.includes(part);
  const isOnlyOne = (part) => isTelling(part) && whole.indexOf(part) === whole.lastIndexOf(part);
  const part = isTelling(parts[0]) ? parts[0] : parts.find(isOnlyOne);
  let left = part ? whole.indexOf(part) : Infinity;
  for (const [number, node] of nodes.entries()) {
    if (left >= pieces[number].length) {
      left -= pieces[number].length;
      continue;
    }
    for (const letter of node.data.matchAll(/[\p{L}\p{N}]/gu)) {
      if ((left -= letter[0].length) < 0) return rangeIn(node, letter.index, 1);
    }
  }
  return null;
}

function rangesOf(word, nodes) {
  const ranges = [];
  for (const node of nodes) {
    for (let at = node.data.indexOf(word); at >= 0; at = node.data.indexOf(word, at + 1)) {
      ranges.push(rangeIn(node, at, word.length));
    }
  }
  return ranges;
}

// Marks the hit's words from its drawer on, and gives the place of the rarest.
function markHit({ words = "", sought = "" }) {
  const nodes = wantedTexts();
  const start = startOf(sought, nodes);
  const isInside = (range) => !start || range.compareBoundaryPoints(Range.START_TO_END, start) > 0;
  const marks = words.split(" ").filter(Boolean).map((word) => rangesOf(word, nodes));
  marks.sort((one, other) => one.length - other.length);
  const inside = marks.map((ranges) => ranges.filter(isInside).slice(0, 200)).flat();
  globalThis.CSS.highlights?.set("found", new Highlight(...inside, ...marks.flat().slice(0, 500)));
  return inside[0] ?? marks.flat()[0] ?? start;
}

function goToWhatWasAskedFor() {
  const near = document.querySelector("[data-near]");
  const wanted = document.querySelector(".wanted");
  if (document.querySelector("[data-at-end]")) all(".exchange").at(-1)?.scrollIntoView();
  near?.scrollIntoView();
  if (!wanted) return;
  const found = markHit(conversation()?.dataset ?? {});
  if (near) return;
  const exchange = wanted.closest(".exchange") ?? wanted;
  exchange.focus({ preventScroll: true, focusVisible: false });
  if (topOf(exchange) > innerHeight / 2) exchange.scrollIntoView();
  // It may lie far down a long reply, or inside a box that scrolls.
  const holder = found?.startContainer.parentElement;
  holder?.closest(".given")?.setAttribute("open", "");
  const box = holder?.closest(".code, .verbatim");
  if (box) {
    const [inner, outer] = [found, box].map((each) => each.getBoundingClientRect());
    if (inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 3;
    if (inner.right > outer.right) box.scrollLeft += inner.left - outer.left - outer.width / 3;
  }
  const place = topOf(found ?? wanted);
  if (place > innerHeight * 0.8) scrollBy(0, place - innerHeight / 2);
}

// The reader's place, for Reload and Back. The address names the exchange, so that the server
// sends it, and the history's state has the rest.
let served = null; // the address that the page came with, once the place may be noted
let noting = 0;

function exchangeInView() {
  const exchanges = all('main > [data-part="conversation"] > .exchange');
  return exchanges.find((exchange) => exchange.getBoundingClientRect().bottom > 80);
}

function keepPlace() {
  clearTimeout(noting);
  const exchange = served && exchangeInView();
  if (!exchange) return;
  const address = new URL(served);
  if (document.querySelector("[data-added]")) {
    ["start", "stop"].forEach((name) => address.searchParams.delete(name));
    address.searchParams.set("near", exchange.id.slice(2));
  }
  const open = all(".fold[open]").map((fold) => fold.id);
  const boxes = all(".fold[open]").flatMap((fold) =>
    all(".code", fold).map((box, number) => [fold.id, number, box.scrollTop]),
  );
  const place = { id: exchange.id, top: topOf(exchange), open, boxes: boxes.filter((box) => box[2]) };
  history.replaceState(place, "", address);
}

function notePlace() {
  clearTimeout(noting);
  const hasMoved = served && exchangeInView()?.id !== history.state?.id;
  // Safari allows only so many changes of the history in a row.
  if (hasMoved && performance.now() - notePlace.last > 400) {
    notePlace.last = performance.now();
    keepPlace();
  }
  noting = setTimeout(keepPlace, 100);
}
notePlace.last = -Infinity;

async function returnTo(place) {
  const exchange = document.getElementById(place.id);
  const align = () => scrollBy(0, topOf(exchange) - place.top);
  align();
  // The page may end too soon after that exchange to fill the window.
  const later = conversation().querySelector(':scope > [data-more="later"]');
  if (later && topOf(later) - topOf(exchange) + place.top < innerHeight) await loadMore(later);
  for (const id of place.open) {
    const fold = document.getElementById(id);
    if (fold) await loadInside(Object.assign(fold, { open: true }));
  }
  for (const [id, number, top] of place.boxes) {
    const fold = document.getElementById(id);
    if (fold) all(".code", fold)[number]?.scrollTo(0, top);
  }
  align();
}

addEventListener("toggle", (event) => (notePlace(), event.target.open && loadInside(event.target)), true);
addEventListener("scroll", notePlace, { capture: true, passive: true });
addEventListener("click", keepPlace, true);
addEventListener("beforeunload", keepPlace);
addEventListener("DOMContentLoaded", async () => {
  const place = history.state;
  showPlain();
  goToWhatWasAskedFor();
  if (!conversation() || !document.getElementById("query")) return; // a file is there whole
  history.scrollRestoration = "manual";
  if (document.getElementById(place?.id)) await returnTo(place);
  served = new URL(location);
  ["forgot", "warning"].forEach((name) => served.searchParams.delete(name));
  watchForTheEnd();
});
