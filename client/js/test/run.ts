// Builds the server, unless VIEWD_BIN names one, and runs the tests against it.

import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

if (!process.env.VIEWD_BIN) {
  process.env.VIEWD_BIN = path(process.platform === "win32" ? "../viewd.exe" : "../viewd");
  execFileSync("go", ["build", "-o", process.env.VIEWD_BIN, "./cmd/viewd"], {
    cwd: path("../../../.."),
    stdio: "inherit",
  });
}
const files = readdirSync(path("../../test"))
  .filter((name) => /\.test\.tsx?$/.test(name))
  .map((name) => path(name.replace(/tsx?$/, "js")));
const flags = ["--test", "--test-reporter=spec", "--test-timeout=180000", "--test-concurrency=2"];
process.exit(
  spawnSync(process.execPath, [...flags, ...process.argv.slice(2), ...files], { stdio: "inherit" }).status ?? 1,
);
