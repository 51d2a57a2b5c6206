// The drop zone of a new batch. It takes pictures, clips, a table, and folders of them.
import { count, fill, h, link, list } from "./dom.js";
import { dropTarget } from "./droptarget.js";
import { catalogue, checkUpload } from "./server.js";

const MOST_PREVIEWS = 12;
const MOST_IN_A_FOLDER = 20_000; // A home folder that is dropped by mistake is refused quickly.

/** @typedef {{ file: File, path: string, inFolder: boolean }} Found */

/** @type {(file: File, kind: "media" | "clips" | "tables") => boolean} */
const isOfKind = ({ name }, kind) =>
  catalogue.batch[kind].some((suffix) => name.toLowerCase().endsWith(suffix));

export class BatchFiles {
  /** @type {Map<string, File>} Pictures and clips, by their paths within what was dropped. */
  media = new Map();
  /** @type {File | null} */
  table = null;
  /** Set once a batch has started with these files, so that new pictures replace them. */
  used = false;
  face = h(".face");
  actions = h(".zone-actions");
  leftOut = h("p.hint.warning", { role: "status" });
  /** @type {string[]} */
  previewUrls = [];

  /**
   * @param {object} handlers
   * @param {() => void} handlers.onchange
   * @param {(file: File) => unknown} handlers.onresults Takes a results file that was dropped.
   * @param {import("./notice.js").Notice} handlers.notice
   */
  constructor({ onchange, onresults, notice }) {
    this.onchange = onchange;
    this.onresults = onresults;
    const add = notice.guard(async (found) => this.add(await found));
    const chooser = (attributes) => {
      const input = h("input", { type: "file", multiple: true, hidden: true, ...attributes });
      input.onchange = () => {
        add([...input.files].map(chosen));
        input.value = "";
      };
      return input;
    };
    this.fileInput = chooser({ "data-chooses": "files" });
    this.folderInput = chooser({ "data-chooses": "folder", webkitdirectory: true });
    const zone = h(
      "button.zone",
      {
        type: "button",
        onclick: () => this.fileInput.click(),
        ...dropTarget((transfer) => add(dropped(transfer))),
      },
      this.face,
    );
    const inputs = [this.fileInput, this.folderInput];
    this.element = h(".batch-files", zone, inputs, this.actions, this.leftOut);
    this.draw();
  }

  get clips() {
    return [...this.media.values()].filter((file) => isOfKind(file, "clips")).length;
  }

  /** Adds files. A file replaces one with the same path, and a table replaces the previous table.
   * @param {Found[]} found */
  async add(found) {
    if (found.length === 1 && (await isResultsFile(found[0].file)))
      return this.onresults(found[0].file);
    const problems = [];
    const usable = found.filter(({ file, path, inFolder }) => {
      if (inFolder && /(^|\/)(\.|__MACOSX)/.test(path.slice(path.indexOf("/")))) return false;
      try {
        if (inFolder && !isOfKind(file, "media") && !isOfKind(file, "tables"))
          throw new Error(`${file.name} is not a picture, a clip or a table.`);
        checkUpload(file);
        return true;
      } catch (error) {
        problems.push(error.message);
        return false;
      }
    });
    const tables = usable.filter(({ file }) => isOfKind(file, "tables"));
    if (this.used && usable.length > tables.length) {
      this.media.clear();
      Object.assign(this, { table: null, used: false });
    }
    if (tables.length === 1) this.table = tables[0].file;
    if (tables.length > 1)
      problems.unshift(`${tables.length} tables, since a batch has one. Add that one by itself.`);
    usable.sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }));
    for (const { file, path } of usable) if (!isOfKind(file, "tables")) this.media.set(path, file);
    const moreProblems = problems.length > 3 ? ` And ${problems.length - 3} more.` : "";
    this.changed(
      problems.length ? `Left out: ${problems.slice(0, 3).join(" ")}${moreProblems}` : "",
    );
  }

  markUsed() {
    this.used = true;
    this.draw();
  }

  changed(leftOut = "") {
    this.leftOut.textContent = leftOut;
    this.draw();
    this.onchange();
  }

  /** The server stores no folders, so files that share a name get their folders added to it. If
   * there is a table, no file is renamed, because the table refers to files by name. */
  toUpload() {
    if (this.table) return [this.table, ...this.media.values()];
    const names = [...this.media.values()].map(({ name }) => name.toLowerCase());
    return [...this.media].map(([path, file], index) =>
      names.indexOf(names[index]) === names.lastIndexOf(names[index])
        ? file
        : new File([file], path.replaceAll("/", "-")),
    );
  }

  draw() {
    const { media, table, clips } = this;
    for (const url of this.previewUrls) URL.revokeObjectURL(url);
    const images = [...media.values()].filter(({ type }) => type.startsWith("image/"));
    this.previewUrls = images.slice(0, MOST_PREVIEWS).map((file) => URL.createObjectURL(file));
    // A browser cannot show every format that the server reads.
    const preview = (src) => h("img", { src, alt: "", onerror: ({ target }) => target.remove() });
    const contents = [
      media.size > clips && count(media.size - clips, "picture"),
      clips > 0 && count(clips, "clip"),
      table && `the table ${table.name}`,
    ].filter(Boolean);
    const dropHint = this.used ? "Drop or choose others to replace them" : "Drop or choose more";
    fill(
      this.face,
      this.previewUrls.length > 0 && h(".batch-previews", this.previewUrls.map(preview)),
      h("b", contents.length ? list(contents) : "Drop pictures, clips or a folder here"),
      h("span.hint", contents.length ? dropHint : "Or click to choose files"),
    );
    const remove = (label, change) =>
      link(label, () => {
        change();
        this.changed();
      });
    fill(
      this.actions,
      link("Choose a folder", () => this.folderInput.click()),
      !table && link("Add a table of questions", () => this.fileInput.click()),
      table && remove("Remove the table", () => (this.table = null)),
      media.size > 0 && remove("Remove the pictures and clips", () => media.clear()),
    );
  }
}

/** @type {(file: File) => Found} */
const chosen = (file) => ({
  file,
  path: file.webkitRelativePath || file.name,
  inFolder: Boolean(file.webkitRelativePath),
});

/** @param {File} file */
const isResultsFile = async (file) =>
  /\.jsonl\.gz$/i.test(file.name) || (await file.slice(0, 100).text()).includes('"results_format"');

/** @type {(transfer: DataTransfer) => Promise<Found[]>} */
async function dropped(transfer) {
  // The browser empties the transfer after the event, so it is read before the first await.
  const items = [...transfer.items]
    .filter(({ kind }) => kind === "file")
    .map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const found = [];
  for (const { entry, file } of items) {
    if (entry?.isDirectory) await readFolder(entry, found);
    else found.push(chosen(file));
  }
  return found;
}

/** Appends the folder's files to `found`, with those of its subfolders. */
async function readFolder(folder, found) {
  const reader = folder.createReader();
  for (;;) {
    // A reader gives about 100 entries at a time, and then an empty list.
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return;
    for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
      if (found.length >= MOST_IN_A_FOLDER)
        throw new Error(`That folder holds more than ${count(MOST_IN_A_FOLDER, "file")}.`);
      if (entry.isDirectory) await readFolder(entry, found);
      else {
        const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
        found.push({ file, path: entry.fullPath.slice(1), inFolder: true });
      }
    }
  }
}
