// Keeps the page current, and sends its forms in the background. The page works without it.
"use strict";

// Changes only what differs, so focus, typed text, scrolling and opened details all stay.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "aria-disabled", "tabindex"].includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  // An element with an id stays in place, whatever comes or goes before it.
  let next = old.firstChild;
  const dropUpTo = (end) => {
    while (next !== end) {
      const gone = next;
      next = next.nextSibling;
      gone.remove();
    }
  };
  for (const child of [...fresh.childNodes]) {
    let match = next;
    while (child.id && match && match.id !== child.id) match = match.nextSibling;
    if (!match || match.nodeName !== child.nodeName || match.id !== child.id) {
      old.insertBefore(child, next);
      continue;
    }
    dropUpTo(match);
    next = match.nextSibling;
    patch(match, child);
  }
  dropUpTo(null);
}

// If what had the focus has gone, the keyboard goes on from the headline.
let focused = null;
document.addEventListener("focusin", (event) => (focused = event.target));
document.addEventListener("pointerdown", () => (focused = null));
function keepFocus() {
  const headline = document.querySelector("main h1");
  if (!focused || !headline) return;
  const usable = focused.getClientRects().length > 0 && !focused.disabled;
  if (usable && document.activeElement === focused) return;
  headline.tabIndex = -1;
  headline.focus({ preventScroll: true });
}

let timer;
let newest = 0;
async function update() {
  clearTimeout(timer);
  const turn = ++newest;
  const began = performance.now();
  if (!document.hidden) {
    try {
      const response = await fetch(location.href, {
        headers: { Accept: "text/html" },
        signal: AbortSignal.timeout(30000),
      });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      if (turn !== newest) return;
      for (const part of ["header", "main", "footer", "title", "link[rel=icon]"]) {
        patch(document.querySelector(part), fresh.querySelector(part));
      }
      keepFocus();
      document.getElementById("offline").hidden = true;
    } catch {
      document.getElementById("offline").hidden = false;
    }
  }
  // A slow service is asked less often.
  const pause = Math.min(Math.max(2000, 5 * (performance.now() - began)), 30000);
  if (turn === newest) timer = setTimeout(update, pause);
}

let fade;
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.classList.contains("action")) return;
  event.preventDefault();
  const notice = document.getElementById("notice");
  const button = form.querySelector("button");
  // A disabled button would lose the focus.
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  clearTimeout(fade);
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.action, { method: "POST", body });
    notice.textContent = (await response.text()).trim();
    if (response.ok) {
      form.reset();
      fade = setTimeout(() => (notice.hidden = true), 6000);
    }
  } catch {
    notice.textContent = "The service did not answer. The history shows whether this was done.";
  }
  notice.hidden = false;
  button.ariaDisabled = null;
  update();
});

function openLinkedAttempt() {
  const target = document.querySelector("details:target");
  if (target) target.open = true;
}

document.getElementById("notice").addEventListener("click", (event) => (event.target.hidden = true));
document.addEventListener("visibilitychange", update);
addEventListener("hashchange", openLinkedAttempt);
openLinkedAttempt();
timer = setTimeout(update, 2000);
