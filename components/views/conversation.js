// The messages of a run, with each picture where it stood.
import { h } from "./dom.js";
import { isText, mediaOf, messagesOf } from "./input.js";
import { frames } from "./seen.js";

/** @import { MediaInfo, Run } from "./records.js" */

const ROLES = { system: "System", user: "User", assistant: "Assistant" };

/** @param {Run} run */
export function conversation(run) {
  const [messages, media] = [messagesOf(run), mediaOf(run)];
  const last = Math.max(
    messages.findLastIndex((message) => message.role === "user"),
    0,
  );
  /** @param {MediaInfo} each */
  const picture = (each) =>
    h(
      ".attachment",
      { title: each.name, "data-kind": each.kind },
      frames(each) || h("span.badge", each.name || each.kind),
    );
  const rows = messages.map(({ role, content }, at) => {
    /** @param {string} part */
    const text = (part) => part && h(at === last ? "h2.prompt" : "p", { dir: "auto" }, part);
    return h(".message", { "data-role": role }, [
      h("span.role", ROLES[role]),
      h(
        ".parts",
        content.map((part) => (isText(part) ? text(part) : picture(media[part]))),
      ),
    ]);
  });
  // Earlier turns scroll, so that a long conversation does not push the answers out of sight.
  const earlier =
    last > 0 &&
    h(
      ".earlier",
      { tabindex: 0, role: "group", "aria-label": "Earlier messages" },
      rows.slice(0, last),
    );
  return h(".conversation", earlier, rows.slice(last));
}
