// One place for an image or a video: drop, choose, paste or photograph. It shows the server's frames.
import { takePhoto } from "./camera.js";
import { button, count, fill, fixed, h } from "./dom.js";
import { notice } from "./notice.js";
import { frames } from "./seen.js";
import { ask, send } from "./server.js";

export const dropzone = {
  file: null, // Its name on the server.
  media: null,
  arriving: null,
  latest: 0,
  frames: 4,
  onchange() {},
  face: h(".face"),

  mount(element, { upload }) {
    const take = notice.guard((file) => (this.arriving = this.receive(file, upload)));
    const input = h("input", {
      type: "file",
      hidden: true,
      onchange: () => {
        if (input.files[0]) take(input.files[0]);
        input.value = "";
      },
    });
    const hover = (on) => (event) => {
      event.preventDefault();
      zone.toggleAttribute("data-hover", on);
    };
    const zone = h(
      "button.zone",
      {
        type: "button",
        "aria-label": "Choose an image or a video",
        onclick: () => input.click(),
        ondragover: hover(true),
        ondragleave: hover(false),
        ondrop: (event) => {
          hover(false)(event);
          if (event.dataTransfer.files[0]) take(event.dataTransfer.files[0]);
        },
      },
      this.face,
    );
    document.addEventListener("paste", (event) => {
      const [file] = event.clipboardData.files;
      // Word processors put a picture of copied text on the clipboard too.
      const typing =
        event.target instanceof Element &&
        event.target.matches("textarea, input") &&
        event.clipboardData.getData("text");
      if (!file || typing) return;
      event.preventDefault();
      take(file);
    });
    const camera = notice.guard(async () => {
      const photo = await takePhoto();
      if (photo) await take(photo);
    });
    const actions = h(
      ".zone-actions",
      h("span.hint", "Drop, paste, or"),
      button("Choose a file", () => input.click()),
      button("Webcam", camera),
    );
    fill(element, zone, input, actions);
    this.draw();
  },

  /** A refused file leaves the one before it in place. */
  async receive(file, upload) {
    const mine = ++this.latest;
    fill(this.face, h("progress"), h("span.hint", `Reading ${file.name}`));
    try {
      const path = await send(upload, file);
      const media = await ask("preview", { file: path, frames: this.frames });
      if (mine === this.latest) this.set(path, media, () => send(upload, file));
    } catch (error) {
      if (mine === this.latest) this.set(this.file, this.media, this.resend);
      throw error;
    }
  },

  /** The file's name on the server, once it is there: again, if it was swept in the meantime. */
  async ready() {
    await this.arriving; // If it is refused, so is the run that waited for it.
    if (this.resend && !(await ask("keep", { file: this.file }).catch(() => false))) {
      this.file = await this.resend();
    }
    return this.file;
  },

  async showFrames(frames) {
    if (frames === this.frames) return;
    this.frames = frames;
    const { file } = this;
    if (this.media?.kind !== "video") return;
    const media = await ask("preview", { file, frames }).catch(() => null);
    if (!media || file !== this.file || frames !== this.frames) return;
    this.media = media;
    this.draw();
  },

  set(file, media, resend = null) {
    Object.assign(this, { file, media, resend, arriving: null, latest: this.latest + 1 });
    this.draw();
    this.onchange();
  },

  draw() {
    const { media } = this;
    if (!media) return fill(this.face, h("b", "Drop an image or a video here"));
    const facts =
      media.kind === "video"
        ? `${fixed(media.duration, 1)} s, ${count(media.frames.length, "frame")}`
        : `${media.width} × ${media.height}`;
    fill(this.face, frames(media), h("span.hint", `${media.name} · ${facts}`));
  },
};
