// A reload would lose the reader's place, and stop for good the first time the exporter is away.
const PAUSE_MS = 5000;
async function refresh() {
  if (!document.hidden && getSelection().isCollapsed) {
    try {
      const reply = await fetch(location.origin + location.pathname + location.search,
                                {cache: "no-store", signal: AbortSignal.timeout(2 * PAUSE_MS)});
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      const fresh = page.getElementById("status");
      if (!fresh) throw new Error(reply.statusText);
      document.getElementById("status").replaceWith(fresh);
      document.title = page.title;
    } catch {
      document.getElementById("offline").hidden = false;
    }
  }
  setTimeout(refresh, PAUSE_MS);
}
setTimeout(refresh, PAUSE_MS);
