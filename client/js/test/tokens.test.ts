import assert from "node:assert/strict";
import { test } from "node:test";
import { deferred, dial, orders, setUp, untilStatus } from "./helpers.js";
import { mintToken } from "./server.js";

const token = mintToken(3600);

test("a token may end with a line break, as it does in a file", async (t) => {
  const { db } = await setUp(t, orders, { tokens: true, token: async () => `${token}\r\n` });
  assert.equal((await db.write("orders", [{ id: 1 }])).rows, 1);
});

test("a token is refreshed before it expires, with no gap", async (t) => {
  const { server, direct } = await setUp(t, orders, { tokens: true, token });
  // The first is due for a refresh in a moment by its own account, and yet can't expire on a slow machine.
  const exp = Math.ceil(Date.now() / 1000) + 3600;
  const tokens = [
    mintToken(0, { exp, iat: exp - 1, viewd: { admin: true } }),
    mintToken(3600, { viewd: { read: ["orders"] } }),
  ];
  const refreshed = deferred();
  const db = dial(t, server.url, {
    token: async () => {
      if (tokens.length === 1) refreshed.resolve();
      return tokens.shift() ?? assert.fail("asked once too often");
    },
  });
  const states: string[] = [];
  db.onStatus(({ state }) => states.push(state));
  const live = db.live({ view: "orders" });
  await refreshed.promise;
  assert.equal((await live.reach(await direct.write("orders", [{ id: 1 }]))).rows.length, 1);
  await assert.rejects(db.write("orders", [{ id: 2 }]), { code: "42501" });
  assert.deepEqual(states, ["connected"]);
});

test("after a token has expired, as in a laptop's sleep, the client gets another and resumes", async (t) => {
  let isAsleep = false;
  let seconds = 2;
  const source = () => (isAsleep ? Promise.reject(new Error("offline")) : mintToken(seconds));
  const { db, direct, count } = await setUp(t, orders, { tokens: true, token: source });
  const live = db.live({ view: "orders" });
  await live.ready();
  isAsleep = true;
  assert.equal((await untilStatus(db, "reconnecting")).error?.code, "28000");
  await direct.write("orders", [{ id: 1 }]);
  const own = db.write("orders", [{ id: 2 }]);
  assert.deepEqual(live.current?.rows, []);
  [isAsleep, seconds] = [false, 3600];
  assert.equal((await live.reach(await own)).rows.length, 2);
  assert.equal(count("batch", "reset"), 1);
});

test("a fixed token that is missing, bad or expires closes the client", async (t) => {
  const { server } = await setUp(t, orders, { tokens: true, token });
  for (const fixed of [undefined, "nonsense", mintToken(1)]) {
    const db = dial(t, server.url, { token: fixed });
    await assert.rejects(
      db.subscribe({ view: "orders" }).each(() => {}),
      { code: "28000" },
    );
    assert.equal((await untilStatus(db, "closed")).error?.code, "28000");
  }
});

test("an upload carries the token, and a server without tokens ignores one", async (t) => {
  for (const tokens of [true, false]) {
    const { db } = await setUp(t, orders, { tokens, token: async () => token });
    await db.load("orders", "id\n1\n", { contentType: "text/csv" });
    assert.equal((await db.sql("TABLE orders")).count, 1);
  }
});
