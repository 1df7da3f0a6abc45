// Changes a page in place, so that the reader keeps their selection, focus, open folds and typed text.

export function patch(current, fresh) {
  const aroundFocus = [];
  for (let element = document.activeElement; element; element = element.parentElement) aroundFocus.push(element);
  patchNode(current, fresh);

  // If what had the focus is gone, the keyboard goes on from the nearest place that is left.
  const nearest = aroundFocus.find((element) => element.isConnected);
  if (nearest && nearest !== document.activeElement) {
    if (nearest.tabIndex < 0) nearest.tabIndex = -1;
    nearest.focus({ preventScroll: true });
  }
}

function patchNode(current, fresh) {
  if (current.isEqualNode(fresh)) return;
  if (current.nodeType === Node.TEXT_NODE) {
    current.data = fresh.data;
    return;
  }
  patchAttributes(current, fresh);
  patchChildren(current, fresh);
}

const READERS_OWN = ["open", "tabindex", "data-copied"];

function patchAttributes(current, fresh) {
  for (const name of new Set([...current.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS_OWN.includes(name) || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
}

function patchChildren(current, fresh) {
  const [old, wanted] = [keyed(current), keyed(fresh)];
  for (const [key, node] of old) {
    if (!wanted.has(key)) node.remove();
  }
  let position = current.firstChild;
  for (const [key, node] of wanted) {
    const kept = old.get(key);
    if (kept) patchNode(kept, node);
    if (kept === position) position = position.nextSibling;
    else current.insertBefore(kept ?? node, position);
  }
}

// The children by their id, or else by their kind and their place after the last child that has one.
function keyed(parent) {
  const children = new Map();
  let lastId = "";
  let counts = {};
  for (const node of parent.childNodes) {
    if (node.id) [lastId, counts] = [node.id, {}];
    counts[node.nodeName] = (counts[node.nodeName] ?? 0) + 1;
    children.set(`${lastId} ${node.nodeName} ${counts[node.nodeName]}`, node);
  }
  return children;
}
