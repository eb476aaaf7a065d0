// Keeps a saga's page up to date. It patches the page in place, so that scroll positions, opened
// details and the focus stay as they are.
"use strict";
{
  const SOONEST = 1000;
  const LATEST = 10000;
  const saga = document.getElementById("saga");

  const patch = (old, fresh) => {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
      return;
    }
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    patchChildren(old, fresh);
  };

  // Children with an id are matched by it, and the others by their place.
  const patchChildren = (old, fresh) => {
    const named = new Map([...old.children].filter((c) => c.id).map((c) => [c.id, c]));
    let next = old.firstChild;
    const dropUntil = (end) => {
      while (next && next !== end) {
        const dropped = next;
        next = next.nextSibling;
        dropped.remove();
      }
    };
    for (const child of [...fresh.childNodes]) {
      const alike = next && !next.id && next.nodeName === child.nodeName;
      const match = child.id ? named.get(child.id) : alike && next;
      if (match && match.parentNode === old) {
        dropUntil(match);
        next = match.nextSibling;
      } else {
        old.insertBefore(match || child, next);
      }
      if (match) patch(match, child);
    }
    dropUntil(null);
  };

  const refresh = async () => {
    // A redirect would be to the login page.
    const response = await fetch(location.href, {
      redirect: "error",
      signal: AbortSignal.timeout(LATEST),
    });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("saga");
    if (!response.ok || !fresh) throw new Error(`The server answered ${response.status}.`);
    patch(saga, fresh);
  };

  const follow = async () => {
    let pause = SOONEST;
    while ("live" in saga.dataset) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      if (document.hidden) continue;
      const revision = saga.dataset.revision;
      try {
        await refresh();
      } catch {
        const light = document.getElementById("saga-live");
        light.classList.add("saga-bad");
        light.textContent = "out of date: the last refresh failed";
      }
      pause = revision === saga.dataset.revision ? Math.min(pause * 1.25, LATEST) : SOONEST;
    }
  };

  follow();
}
