// Adds keys, live updates and search as you type to pages that work without it.
// The server renders all HTML. This fetches a page again and patches in what changed.

/** How long a list waits between two updates, and a search after a key, in milliseconds. */
const CALM = 1500;
const TYPING = 120;

/** A search goes on by itself until it has found this many sessions. */
const ENOUGH_MATCHES = 15;

const { body } = document;
const isServed = body.dataset.base !== undefined;

/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/** @param {string} id */
const byId = (id) => document.getElementById(id);

/** The top of the part of the window that nothing covers. */
const viewTop = () => (isServed ? 96 : 44);

const isAtEnd = () => innerHeight + scrollY >= document.documentElement.scrollHeight - innerHeight * 0.3 - 8;

// Patching

/**
 * Makes `old` like `next`. Nodes that stay are not touched, which keeps selection, focus and folds.
 * @param {Node} old @param {Node} next
 */
function patch(old, next) {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  if (old.isEqualNode(next)) return;
  const isOurs = (/** @type {string} */ name) => name === "open" || name === "data-loaded";
  for (const { name } of [...old.attributes]) if (!isOurs(name) && !next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) {
    if (!isOurs(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [summary, nextSummary] = [old.firstElementChild, next.firstElementChild];
  if (old instanceof HTMLDetailsElement && old.dataset.loaded && summary && nextSummary) {
    // Its body was fetched, and has more than the page's.
    const isStale = !summary.isEqualNode(nextSummary) || old.matches(".subagent");
    patch(summary, nextSummary);
    if (isStale && old.open) void load(old);
  } else {
    patchChildren(old, next);
  }
}

/** @param {Element} old @param {ParentNode} next */
function patchChildren(old, next) {
  const idOf = (/** @type {Node} */ node) => (node instanceof Element ? node.id : "");
  const wanted = new Set([...next.childNodes].map(idOf));
  const known = new Map([...old.childNodes].map((node) => [idOf(node), node]));
  for (const [id, node] of known) if (id && !wanted.has(id)) node.remove();
  let place = old.firstChild;
  for (const child of [...next.childNodes]) {
    const id = idOf(child);
    const same = id ? known.get(id) : place && !idOf(place) ? place : undefined;
    if (same?.nodeName !== child.nodeName) {
      old.insertBefore(child, place);
      continue;
    }
    if (same === place) place = same.nextSibling;
    else old.insertBefore(same, place);
    patch(same, child);
  }
  while (place) {
    const unwanted = place;
    place = place.nextSibling;
    unwanted.remove();
  }
}

/** Patches each live part of this page from another copy of it. @param {Document} page */
function update(page) {
  document.title = page.title;
  for (const key of ["updates", "continues"]) {
    const value = page.body.dataset[key];
    if (value === undefined) delete body.dataset[key];
    else body.dataset[key] = value;
  }
  for (const stub of all("[data-same]", page)) {
    const known = byId(stub.id);
    if (known) stub.replaceWith(known.cloneNode(true));
    else body.dataset.continues = "after=0";
  }
  for (const next of all("[data-live]", page)) {
    const old = byId(next.id);
    if (!old) continue;
    if (next.dataset.appends === undefined) {
      patchChildren(old, next);
      continue;
    }
    for (const turn of [...next.children]) {
      const known = byId(turn.id);
      if (known) patch(known, turn);
      else old.append(turn);
    }
  }
}

/** Makes a change without moving what the reader is looking at. @param {() => void} change */
function holdingStill(change) {
  const main = byId("main")?.getBoundingClientRect();
  const seen = main && scrollY > 0 ? document.elementFromPoint(main.left + main.width / 2, innerHeight / 3) : null;
  const anchor = seen?.closest("main [id]");
  const top = anchor?.getBoundingClientRect().top ?? 0;
  change();
  const moved = anchor && byId(anchor.id);
  if (moved) scrollBy(0, moved.getBoundingClientRect().top - top);
}

// Fetching

/** @param {string} text */
function notify(text) {
  const notice = byId("notice");
  if (notice && notice.textContent !== text) notice.textContent = text;
}

/** `null` if nothing changed. An error's page is returned like any other. @param {URL | string} address */
async function fetchPage(address) {
  const response = await fetch(address);
  if (response.status === 403) throw new Error("not logged in");
  return response.status === 204 ? null : new DOMParser().parseFromString(await response.text(), "text/html");
}

function disconnected() {
  notify("Not connected. This page carries on once “wakelog view” runs again.");
}

/** Fetches the whole body of a fold. @param {HTMLDetailsElement} fold */
async function load(fold) {
  const [source, content] = [fold.dataset.src, fold.querySelector(":scope > .body")];
  const response = source && content ? await fetch(source).catch(disconnected) : undefined;
  if (!response?.ok || !content) return;
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  patchChildren(content, template.content);
  const isFirst = !fold.dataset.loaded;
  fold.dataset.loaded = "true";
  if (isFirst && fold.matches(".focus")) markWords(fold);
}

// Live updates

/** Rises with each search, so that a late answer to an earlier one is dropped. */
let generation = 0;
let isRefreshing = false;
let isBehind = false;

async function refresh() {
  isBehind = true;
  if (isRefreshing) return;
  isRefreshing = true;
  try {
    while (!document.hidden && (isBehind || body.dataset.continues !== undefined)) {
      isBehind = false;
      const { updates, continues } = body.dataset;
      if (updates === undefined && continues === undefined) break;
      const [address, began, asked] = [new URL(location.href), performance.now(), generation];
      if (updates) address.searchParams.set("after", updates);
      for (const [name, value] of new URLSearchParams(continues)) address.searchParams.set(name, value);
      const page = await fetchPage(address);
      if (page && asked === generation) show(page);
      // A page that is slow to make is asked for less often.
      const pause =
        updates === "" && body.dataset.continues === undefined ? Math.max(CALM, (performance.now() - began) * 10) : 0;
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  } catch {
    disconnected();
  } finally {
    isRefreshing = false;
  }
}

/** @param {Document} page */
function show(page) {
  if (!page.querySelector("main [data-live]")) return notify(page.querySelector("main p")?.textContent ?? "");
  const [count, follow] = [all("#turns [id]").length, byId("follow")];
  const isFollowing = isAtEnd() && !!getSelection()?.isCollapsed;
  const hadLaterPage = all("#pages-after [rel=next]").length > 0;
  holdingStill(() => update(page));
  observeTurns();
  const later = document.querySelector("#pages-after .last");
  if (!follow || hadLaterPage || (all("#turns [id]").length <= count && !later)) return;
  if (!isFollowing) follow.hidden = false;
  else if (later instanceof HTMLAnchorElement) location.replace(later.href);
  else goToEnd();
}

/** @type {EventSource | undefined} */
let events;

/** A browser allows six connections to a host, so only a visible page keeps one. */
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource(`${body.dataset.base}events`);
  events.onmessage = () => {
    notify("");
    void refresh();
  };
  events.onerror = () => {
    disconnected();
    // After a refusal the browser gives up, but a login in another tab may mend that.
    if (events?.readyState === EventSource.CLOSED) setTimeout(listen, 3000);
  };
}

/** A hidden page checks now and then, to keep the state in its tab's title. */
async function updateTitle() {
  const page = await fetchPage(location.href).catch(() => null);
  if (page?.body.dataset.updates !== undefined) document.title = page.title;
}

// Forms

let shownQuery = location.search;
let typing = 0;

/** @param {HTMLFormElement} form @param {boolean} isNewEntry */
async function submit(form, isNewEntry) {
  clearTimeout(typing);
  const address = new URL(form.action);
  for (const [name, value] of new FormData(form)) if (value) address.searchParams.set(name, String(value));
  if (address.search === location.search) return;
  const hadWords = new URLSearchParams(location.search).has("q");
  history[isNewEntry || !hadWords ? "pushState" : "replaceState"](null, "", address);
  shownQuery = address.search;
  const asked = ++generation;
  const page = await fetchPage(address).catch(disconnected);
  if (!page || asked !== generation) return;
  if (!page.querySelector("main [data-live]")) return notify(page.querySelector("main p")?.textContent ?? "");
  notify("");
  update(page);
  if (body.dataset.continues !== undefined) void refresh();
  void searchOn(ENOUGH_MATCHES);
}

/** Appends later parts of a search until it has found this many sessions. @param {number} enough */
async function searchOn(enough) {
  const asked = ++generation;
  for (;;) {
    const more = document.querySelector("a[data-more]");
    if (!(more instanceof HTMLAnchorElement) || all("#results .card").length >= enough) return;
    const results = (await fetchPage(more.href).catch(disconnected))?.getElementById("results");
    if (!results || asked !== generation) return;
    more.parentElement?.replaceWith(...results.childNodes);
    if (all("#results :is(.card, [data-more])").length === 0)
      byId("results")?.lastElementChild?.prepend("No line matches.");
  }
}

// Moving about

/** Unfolds all that hides an element, and scrolls to it. @param {HTMLElement} element */
function reveal(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) {
    fold.open = true;
  }
  element.scrollIntoView();
  // Turns get their true height only once they are near the window.
  requestAnimationFrame(() => requestAnimationFrame(() => element.scrollIntoView()));
}

/** Marks the words of the search that led here, and brings the first into view. @param {HTMLElement} step */
function markWords(step) {
  const words = new URLSearchParams(location.search).get("mark")?.toLowerCase().split("\n").filter(Boolean) ?? [];
  const [ranges, walker] = [/** @type {Range[]} */ ([]), document.createTreeWalker(step, NodeFilter.SHOW_TEXT)];
  // Highlighting splits a line into many nodes, so the words are looked for in the text as a whole.
  const nodes = /** @type {[number, Node][]} */ ([]);
  let text = "";
  while (words.length > 0 && walker.nextNode()) {
    nodes.push([text.length, walker.currentNode]);
    text += walker.currentNode.nodeValue?.replace(/[^İ]+/g, (part) => part.toLowerCase());
  }
  const nodeAt = (/** @type {number} */ offset) => nodes.findLast(([start]) => start <= offset);
  for (const word of words) {
    for (let at = text.indexOf(word); at >= 0 && ranges.length < 200; at = text.indexOf(word, at + word.length)) {
      const [first, last, range] = [nodeAt(at), nodeAt(at + word.length - 1), new Range()];
      if (!first || !last) continue;
      range.setStart(first[1], at - first[0]);
      range.setEnd(last[1], at + word.length - last[0]);
      ranges.push(range);
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
  const first = ranges.find((range) => !range.startContainer.parentElement?.closest("summary")) ?? ranges[0];
  if (!first) return;
  first.startContainer.parentElement?.closest("details")?.setAttribute("open", "");
  const box = first.startContainer.parentElement?.closest("pre");
  if (box) box.scrollTop += first.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
  const bringIntoView = () => scrollBy(0, Math.max(0, first.getBoundingClientRect().bottom - innerHeight * 0.7));
  requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(bringIntoView)));
}

function goToAnchor() {
  const id = location.hash.slice(1);
  const target = byId(id) ?? (id ? null : all("#turns .focus")[0]);
  if (target) return reveal(target);
  const address = new URL(location.href);
  // The step is on another page of a long session.
  if (isServed && byId("turns") && /^\d+$/.test(id) && address.searchParams.get("at") !== id) {
    address.searchParams.set("at", id);
    for (const name of ["turn", "failure"]) address.searchParams.delete(name);
    location.replace(address);
  }
}

function goToEnd() {
  const last = document.querySelector("#pages-after .last");
  if (last instanceof HTMLAnchorElement) return last.click();
  const end = byId("pages-after") ?? byId("main");
  const scroll = () => end && scrollBy(0, Math.max(0, end.getBoundingClientRect().bottom - innerHeight * 0.85));
  scroll();
  requestAnimationFrame(() => requestAnimationFrame(scroll));
}

/**
 * Goes to the item after or before the one that has the focus, or else the top of the window.
 * @param {string} selector @param {1 | -1} direction
 */
function step(selector, direction) {
  const items = all(selector);
  // A folded item lies where its outermost closed fold does.
  const top = (/** @type {Element} */ item) => {
    let shown = item;
    for (let fold = item.parentElement; fold; fold = fold.parentElement)
      if (fold.matches("details:not([open])")) shown = fold;
    return shown.getBoundingClientRect().top;
  };
  const focused = items.findIndex(
    (item) => item === document.activeElement || item === document.activeElement?.parentElement,
  );
  const current = items[focused];
  const isInView = current && top(current) > 0 && top(current) < innerHeight;
  const below = items.find((item) => top(item) > viewTop() + 8);
  const next = isInView
    ? items[focused + direction]
    : direction > 0
      ? below
      : items.findLast((it) => top(it) < viewTop() - 8);
  const onOtherPage = selector === ".failure" ? all(direction > 0 ? ".next-failure" : ".previous-failure") : [];
  if (!next) return onOtherPage[0]?.click();
  const control = next.matches("details") ? all("summary", next)[0] : next;
  if (control && control.tabIndex < 0) control.tabIndex = -1;
  if (next.matches("[data-stop]")) next.scrollIntoView({ block: "nearest" });
  else reveal(next);
  control?.focus({ preventScroll: true });
}

/** @param {ParentNode | undefined} within */
function toggleWork(within) {
  const folds = /** @type {HTMLDetailsElement[]} */ (within ? all("details.work", within) : []);
  const isOpening = folds.some((fold) => !fold.open);
  holdingStill(() => {
    for (const fold of folds) fold.open = isOpening;
  });
}

const currentTurn = () => all("#turns > .turn").find((turn) => turn.getBoundingClientRect().bottom > viewTop() + 8);

/** Marks the turn that is being read in the outline. */
const turnObserver = new IntersectionObserver(
  () => {
    const link = byId(`outline-${currentTurn()?.id.slice("turn-".length)}`)?.querySelector("a");
    for (const other of all("#outline [aria-current]")) other.removeAttribute("aria-current");
    link?.setAttribute("aria-current", "true");
    const [outline, place] = [link?.closest("nav"), link?.getBoundingClientRect()];
    if (outline && place?.height && (place.top < viewTop() || place.bottom > innerHeight)) {
      outline.scrollTop += place.top - innerHeight / 2;
    }
  },
  { rootMargin: `-${viewTop() + 8}px 0px -60% 0px` },
);

function observeTurns() {
  turnObserver.disconnect();
  for (const turn of all("#turns > .turn")) turnObserver.observe(turn);
}

/** Pages are never cached, so Back has to be told which folds were open and where the reader was. */
function savePlace() {
  const turn = currentTurn();
  if (!turn) return;
  const open = all("main details[open][id]").map((fold) => fold.id);
  history.scrollRestoration = "manual";
  history.replaceState({ open, turn: turn.id, top: turn.getBoundingClientRect().top }, "");
}

/** @param {{ open: string[], turn: string, top: number }} place */
function restorePlace({ open, turn, top }) {
  for (const id of open) byId(id)?.setAttribute("open", "");
  const scroll = () => scrollBy(0, (byId(turn)?.getBoundingClientRect().top ?? top) - top);
  scroll();
  requestAnimationFrame(() => requestAnimationFrame(scroll));
}

// Keys and clicks

const [dialog, useKeys] = [byId("keys"), byId("use-keys")];
const stops = byId("turns") ? "#turns > .turn" : "[data-stop]";

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": () => {
    const search = byId("search");
    if (search instanceof HTMLInputElement) search.select();
    else if (isServed) location.assign(`${body.dataset.base}#search`);
  },
  j: () => step(stops, 1),
  k: () => step(stops, -1),
  e: () => step(".failure", 1),
  E: () => step(".failure", -1),
  o: () => toggleWork(currentTurn()),
  O: () => toggleWork(document),
  G: goToEnd,
  "?": () => dialog instanceof HTMLDialogElement && dialog.showModal(),
};

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!(target instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.altKey) return;
  const isOn = useKeys instanceof HTMLInputElement && useKeys.checked;
  const action = isOn && !target.closest("input:not([type=radio]), select, dialog") ? KEYS[key] : undefined;
  if (target.id === "search" && key === "ArrowDown") all("[data-stop]")[0]?.focus();
  else if (action) action();
  else return;
  event.preventDefault();
});

addEventListener("click", async (event) => {
  const { target } = event;
  if (!(target instanceof Element)) return;
  const [button, link] = [target.closest("button"), target.closest("a")];
  if (button?.id === "show-keys") KEYS["?"]?.();
  if (button?.id === "close-keys" && dialog instanceof HTMLDialogElement) dialog.close();
  if (button?.id === "follow") goToEnd();
  if (link) savePlace();
  if (link?.closest("#outline") && innerWidth < 960) byId("outline-fold")?.removeAttribute("open");
  if (link?.matches("[data-more]")) {
    event.preventDefault();
    await searchOn(all("#results .card").length + ENOUGH_MATCHES);
  }
  if (button?.dataset.copy) {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.textContent = "Copied";
    setTimeout(() => button.replaceChildren("Copy"), 1500);
  }
});

// A toggle does not bubble, so it is caught on its way down.
addEventListener(
  "toggle",
  ({ target }) => {
    if (target instanceof HTMLDetailsElement && target.open) void load(target);
  },
  true,
);

for (const form of all("form[data-instant]")) {
  if (!(form instanceof HTMLFormElement)) continue;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void submit(form, true);
  });
  form.addEventListener("input", ({ target }) => {
    // A date is also reported while its year is half typed.
    if (target instanceof HTMLInputElement && target.type === "date" && target.value.startsWith("0")) return;
    clearTimeout(typing);
    typing = setTimeout(() => submit(form, target !== byId("search")), TYPING);
  });
}

addEventListener("hashchange", goToAnchor);
addEventListener("popstate", () => location.search !== shownQuery && location.reload());
addEventListener("scrollend", () => isAtEnd() && byId("follow")?.setAttribute("hidden", ""));

// An address such as `sessions/last` must not turn into another session.
const ownAddress = byId("about")?.dataset.address;
if (ownAddress) history.replaceState(history.state, "", ownAddress + location.search + location.hash);

if (innerWidth < 960) byId("outline-fold")?.removeAttribute("open");
if (history.state?.turn) restorePlace(history.state);
else goToAnchor();
for (const focus of all("#turns .focus")) {
  if (focus instanceof HTMLDetailsElement) void load(focus);
  else markWords(focus);
}
observeTurns();

if (isServed) {
  if (useKeys instanceof HTMLInputElement) {
    useKeys.checked = !localStorage.getItem("no-keys");
    useKeys.addEventListener("change", () => localStorage.setItem("no-keys", useKeys.checked ? "" : "true"));
  }
  addEventListener("beforeunload", savePlace);
  document.addEventListener("visibilitychange", listen);
  listen();
  // A session stops counting as running by the clock alone.
  setInterval(() => (document.hidden && body.dataset.updates === "" ? updateTitle() : refresh()), 60_000);
  void searchOn(ENOUGH_MATCHES);
}
