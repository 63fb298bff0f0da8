// The manual's TypeScript is taken from this file, line for line.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { JSDOM } from "jsdom";
import { createRoot } from "react-dom/client";
import { type ClientOptions, sql } from "../src/index.js";
import { useLive } from "../src/react.js";
import { deferred, dial } from "./helpers.js";
import { mintToken, Server } from "./server.js";

type Order = { id: bigint; item: string };

const init = `
  CREATE TABLE board (sym text PRIMARY KEY, sector text); INSERT INTO board VALUES ('ACME', 'energy'), ('TIDRA', 'tools');
  CREATE TABLE orders (id bigint PRIMARY KEY, status text, item text); INSERT INTO orders VALUES (1, 'open', 'bolt');
  CREATE STREAM alerts (message text)`;

/** Gives a `connect` that takes any address for the test's server, and a `render` whose first call can be awaited. */
async function stage(t: TestContext, tokens = false) {
  const { url } = await Server.start(t, { init, tokens });
  const { promise: rendered, resolve } = deferred<unknown[]>();
  const connect = (to: string | string[], options?: ClientOptions) =>
    dial(t, Array.isArray(to) ? to.map(() => url) : url, options);
  return { url, connect, rendered, render: (...shown: unknown[]) => resolve(shown) };
}

const acme = [[{ sym: "ACME", sector: "energy" }]];

test("the README's example", async (t) => {
  const { connect, render, rendered } = await stage(t);
  const db = connect("http://localhost:7480");
  db.live(sql`SELECT * FROM board WHERE sym = ${"ACME"}`).watch(({ rows }) => render(rows));
  assert.deepEqual(await rendered, acme);
});

test("the package's README", async (t) => {
  const { connect, render, rendered } = await stage(t);
  const console = { table: render };
  const db = connect("http://localhost:7480");
  db.live(sql`SELECT * FROM board WHERE sector = ${"energy"}`).watch(({ rows }) => console.table(rows));
  assert.deepEqual(await rendered, acme);
});

test("reading one's own write", async (t) => {
  const { connect, render } = await stage(t);
  const db = connect("http://localhost:7480");
  const open = db.live(sql<{ id: bigint }>`SELECT id FROM orders WHERE status = ${"open"} ORDER BY id`);
  open.watch(({ rows }) => render(rows));
  const write = await db.write("orders", [{ id: 7n, status: "open" }]);
  await open.reach(write);
  assert.deepEqual((await open.reach(write)).rows, [{ id: 1n }, { id: 7n }]);
});

test("results together, from several nodes", async (t) => {
  const { connect, render, rendered } = await stage(t);
  const db = connect(["https://a.example.com", "https://b.example.com", "https://c.example.com"]);
  const board = db.together({
    list: sql<Order>`SELECT * FROM orders WHERE status = 'open' ORDER BY id LIMIT 50`,
    badge: sql<{ count: bigint }>`SELECT count(*) FROM orders WHERE status = 'open'`,
  });
  board.watch(({ list, badge }) => render(list.rows, badge.rows[0]?.count));
  assert.deepEqual(await rendered, [[{ id: 1n, status: "open", item: "bolt" }], 1n]);
});

test("a durable subscription, with a token from the app", async (t) => {
  const { connect, url, render: page, rendered } = await stage(t, true);
  const fetch = async (_: string) => new Response(mintToken(3600));
  const db = connect(url, { token: async () => (await fetch("/api/viewd-token")).text() });
  for await (const { reset, events } of db.subscribe({ view: "alerts" }, { durable: "pager" })) {
    for (const event of events) if (event.type === "insert") await page(event.rows);
    if (!reset) break;
    await db.write("alerts", [{ message: "hot" }]);
  }
  assert.deepEqual(await rendered, [[{ message: "hot" }]]);
});

test("a React component", async (t) => {
  const { connect, url } = await stage(t);
  const db = connect(url);
  function Orders({ status }: { status: string }) {
    const { data, error } = useLive(db, sql<Order>`SELECT * FROM orders WHERE status = ${status}`);
    if (error) return <p>{error.message}</p>;
    // biome-ignore format: as the manual has it
    return <ul>{data?.rows.map((order, i) => <li key={data.keyAt(i)}>{order.item}</li>)}</ul>;
  }
  const { window } = new JSDOM();
  Object.assign(globalThis, { window });
  const element = window.document.createElement("div");
  const root = createRoot(element);
  t.after(() => root.unmount());
  const { promise: shown, resolve } = deferred();
  new window.MutationObserver(() => element.textContent && resolve()).observe(element, {
    childList: true,
    subtree: true,
  });
  root.render(<Orders status="open" />);
  await shown;
  assert.equal(element.innerHTML, "<ul><li>bolt</li></ul>");
});
