import ms from "ms";

export const rate = ms("1s") * 1;
