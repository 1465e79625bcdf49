// An OpenCode plugin. OpenCode reports its cost only when a turn ends, so this tells swarm of each model call.
export const SwarmCost = async () => ({
  event: async ({ event }) => {
    const part = event.properties?.part
    if (part?.type !== "step-finish") return
    const { input, output, reasoning, cache } = part.tokens
    const usage = {
      cost_usd: part.cost,
      input_tokens: input + cache.read + cache.write,
      cached_tokens: cache.read,
      cache_write_tokens: cache.write,
      output_tokens: output + reasoning,
      reasoning_tokens: reasoning,
    }
    process.stdout.write(JSON.stringify({ jsonrpc: "2.0", method: "_swarm/call", params: { id: part.id, usage } }) + "\n")
  },
})
