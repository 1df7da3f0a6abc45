// Keeps the status page fresh, and says so when it cannot.
"use strict";

const REFRESH_MS = 3000;
const TIMEOUT_MS = 10000;

let skew = null; // the server's clock less ours, in seconds
let shown = null; // the text of the page on display
let failure = "";

const byId = (id) => document.getElementById(id);

function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showAge() {
  const { taken, patience } = byId("page").dataset;
  let warning = failure;
  if (taken && skew !== null) {
    const age = Math.max(0, Math.round(Date.now() / 1000 + skew - taken));
    setText(byId("age"), `${duration(age)} ago`);
    if (!warning && patience > 0 && age > patience) {
      warning = selecting() ? "Refreshing is paused while text is selected." : "No newer poll has finished.";
    }
  }
  byId("outdated").hidden = !warning;
  setText(byId("outdated"), warning && `This page is out of date. ${warning}`);
}

// Somebody who is copying a fix must not lose the selection.
const selecting = () => !getSelection().isCollapsed;

function show(text) {
  const fresh = new DOMParser().parseFromString(text, "text/html");
  const page = fresh.getElementById("page");
  if (!page) throw new Error("Another page answers in place of shardwatch.");
  for (const fold of document.querySelectorAll("details[open]")) {
    fresh.getElementById(fold.id)?.setAttribute("open", "");
  }
  const focused = document.activeElement.id;
  const { scrollX, scrollY } = window;
  byId("page").replaceWith(page);
  byId(focused)?.focus({ preventScroll: true });
  scrollTo(scrollX, scrollY);
  markTarget();
  document.title = fresh.title;
  shown = text;
}

// :target does not outlive the element that it first matched.
function markTarget() {
  document.querySelector(".target")?.classList.remove("target");
  const row = byId(location.hash.slice(1));
  row?.classList.add("target");
  return row;
}

async function refresh() {
  // Not location.href: fetch refuses an address that has a user and a password in it.
  const address = location.origin + location.pathname + location.search;
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`shardwatch answers with HTTP ${response.status}.`);
    // The header is cut to whole seconds.
    skew = (Date.parse(response.headers.get("Date")) + 500 - Date.now()) / 1000 || 0;
    const text = await response.text();
    if (text !== shown && !selecting()) show(text);
    failure = "";
  } catch (error) {
    failure = error.name === "Error" ? error.message : "shardwatch does not answer.";
  }
  showAge();
  setTimeout(refresh, REFRESH_MS);
}

addEventListener("hashchange", () => {
  const row = markTarget();
  row?.closest("details")?.setAttribute("open", "");
  row?.scrollIntoView({ block: "center" });
});
setInterval(showAge, 1000);
refresh();
