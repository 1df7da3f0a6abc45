// Keeps the status page fresh, and says so when it cannot.
import { patch } from "./patch.js";

const REFRESH_MS = 3000;
const TIMEOUT_MS = 10000;
const FROZEN_MS = 15000; // with no refresh, as in a tab that slept
const TYPING_MS = 200;

let skew = null; // the server's clock less ours, in seconds
let title = document.title;
let shown = null; // the text of the page on display
let refreshedAt = Date.now();
let failure = "";
let timer = null;
let request = null;

const byId = (id) => document.getElementById(id);

function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

// Writing the same text again would end a selection, and make a screen reader repeat it.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showAge() {
  const { taken, patience, stale } = byId("page").dataset;
  const age = taken && skew !== null ? Math.max(0, Math.round(Date.now() / 1000 + skew - taken)) : null;
  if (age !== null) setText(byId("age"), `${duration(age)} ago`);

  let warning = failure;
  if (Date.now() - refreshedAt > FROZEN_MS) warning ||= "It has not been refreshed.";
  if (stale || (patience > 0 && age > patience)) warning ||= "No newer poll has finished.";
  byId("outdated").hidden = !warning;
  setText(byId("outdated"), warning && `This page is out of date. ${warning}`);
  document.title = warning ? `Out of date: ${byId("page").dataset.subject} · shardwatch` : title;
}

function show(text, status) {
  const fresh = new DOMParser().parseFromString(text, "text/html");
  const page = fresh.getElementById("page");
  if (!page) throw new Error(`shardwatch answers with HTTP ${status}, and not with this page.`);
  patch(byId("page"), page);
  title = fresh.title;
  shown = text;
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const own = (request = new AbortController());
  const timeout = setTimeout(() => own.abort(), TIMEOUT_MS);
  try {
    // Not location.href: fetch refuses an address that has a user and a password in it.
    const response = await fetch(location.origin + location.pathname + location.search, { signal: own.signal });
    const text = await response.text();
    // The header is cut to whole seconds.
    skew = (Date.parse(response.headers.get("Date")) + 500 - Date.now()) / 1000 || 0;
    if (text !== shown) show(text, response.status);
    refreshedAt = Date.now();
    failure = "";
  } catch (error) {
    if (own !== request) return; // a search has taken its place
    failure = error.name === "Error" ? error.message : "shardwatch does not answer.";
  } finally {
    clearTimeout(timeout);
  }
  showAge();
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

function search(event) {
  const query = new URLSearchParams(new FormData(event.target.form));
  if (!query.get("q")) query.delete("q");
  history.replaceState(null, "", `?${query}`);
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
}

function wake() {
  showAge();
  if (!document.hidden) refresh();
}

addEventListener("input", search);
document.addEventListener("visibilitychange", wake);
setInterval(showAge, 1000);
refresh();
