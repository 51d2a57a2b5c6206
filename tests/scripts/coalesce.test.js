import assert from "node:assert/strict";
import test from "node:test";
import { coalesce } from "../../components/page/coalesce.js";

test("calls made during a run are merged into one more run, even after a failure", async () => {
  const endings = [];
  const run = coalesce(() => new Promise((resolve, reject) => endings.push({ resolve, reject })));
  const tick = () => new Promise((resolve) => setTimeout(resolve));
  const first = run();
  await tick();
  const later = [run(), run(), run()];
  await tick();
  assert.equal(endings.length, 1);
  endings[0].reject(new Error("lost"));
  await assert.rejects(first);
  await tick();
  endings[1].resolve();
  await Promise.all(later);
  assert.equal(endings.length, 2);
});
