import { rate } from "rates";
import { expect, test } from "vitest";

test("the rate is positive", () => expect(rate, "no rate").toBeGreaterThan(0));
