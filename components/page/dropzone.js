// Compare's drop zone for images and videos. It previews the frames that the server decoded.
import { takePhoto } from "./camera.js";
import { count, fill, fixed, h, link } from "./dom.js";
import { dropTarget } from "./droptarget.js";
import { files } from "./files.js";
import { notice } from "./notice.js";
import { frames } from "./seen.js";
import { ask } from "./server.js";

export const dropzone = {
  pictures: [],
  earlier: [], // The pictures that are already in the conversation.
  arriving: null,
  latest: 0,
  frames: 4,
  onchange() {},
  face: h(".face"),
  links: h(".zone-actions"),

  mount(element) {
    const take = notice.guard((chosen, append = false) => {
      this.arriving = this.receive([...chosen], append);
      return this.arriving;
    });
    const chooser = (append) => {
      const input = h("input", { type: "file", multiple: true, hidden: true });
      input.onchange = () => {
        if (input.files.length) take(input.files, append);
        input.value = "";
      };
      return input;
    };
    const [input, appendInput] = [chooser(false), chooser(true)];
    this.chooseAnother = () => appendInput.click();
    const zone = h(
      "button.zone",
      {
        type: "button",
        title: "Choose an image or a video",
        onclick: () => input.click(),
        ...dropTarget(({ files }) => files.length && take(files)),
      },
      this.face,
    );
    document.addEventListener("paste", (event) => {
      // Word processors put a picture of copied text on the clipboard too.
      const typing =
        event.target instanceof Element &&
        event.target.matches("textarea, input") &&
        event.clipboardData.getData("text");
      if (!event.clipboardData.files.length || typing || !zone.offsetParent) return;
      event.preventDefault();
      take(event.clipboardData.files);
    });
    this.photograph = notice.guard(async () => {
      const photo = await takePhoto();
      if (photo) await take([photo]);
    });
    fill(element, zone, input, this.links);
    this.draw();
  },

  /** Takes every file that can be read, and then throws the reasons for refusing the others. */
  async receive(chosen, append) {
    const request = ++this.latest;
    const [added, refusals] = [[], []];
    for (const file of chosen) {
      fill(
        this.face,
        h("progress", { "aria-label": "Upload" }),
        h("span.hint", `Reading ${file.name}`),
      );
      await files.add(file, this.frames).then(
        (media) => added.push(media),
        (error) => refusals.push(error.message),
      );
      if (request !== this.latest) break; // The visitor has chosen something else since.
    }
    // A file that the conversation already names restores that picture, and is not added again.
    const fresh = added.filter(({ sha256 }) => !this.earlier.some((m) => m.sha256 === sha256));
    if (request === this.latest)
      this.set([...(append || !fresh.length ? this.pictures : []), ...fresh]);
    if (refusals.length) throw new Error(refusals.join(" "));
  },

  /** Decodes the clips again with this number of frames. */
  async showFrames(frames) {
    this.frames = frames;
    const stale = (media) => media.kind === "video" && media.frames.length !== frames;
    for (const media of this.pictures.filter(stale)) {
      const decoded = await files
        .locate(media)
        .then((file) => ask("preview", { file, frames }))
        .catch(() => media);
      if (frames !== this.frames) return;
      this.pictures = this.pictures.map((other) => (other === media ? decoded : other));
      if (!this.arriving) this.draw();
    }
  },

  set(pictures, earlier = this.earlier) {
    Object.assign(this, { pictures, earlier, arriving: null, latest: this.latest + 1 });
    this.draw();
    this.onchange();
  },

  draw() {
    const { pictures, earlier } = this;
    const invitation = earlier.length
      ? "Another image or video, if needed"
      : "Drop, paste or choose an image or a video";
    fill(this.face, pictures.length ? pictures.map(preview) : h("b", invitation));
    const remove = (media) =>
      link(pictures.length > 1 ? `Remove ${media.name}` : "Remove", () =>
        this.set(pictures.filter((other) => other !== media)),
      );
    fill(
      this.links,
      pictures.length > 0 && link("Add another", () => this.chooseAnother()),
      pictures.map(remove),
      link("Webcam", () => this.photograph()),
    );
  },

  chooseAnother() {},
  photograph() {},
};

function preview(media) {
  const facts =
    media.kind === "video"
      ? `${fixed(media.duration, 1)} s, ${count(media.frames.length, "frame")}`
      : `${media.width} × ${media.height}`;
  return h(".preview", frames(media), h("span.hint", `${media.name} · ${facts}`));
}
