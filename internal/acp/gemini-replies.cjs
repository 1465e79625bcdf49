// Node loads this before Gemini CLI, which ends a turn as usual when its model's reply is blocked
// midway. Every piece of a reply passes through JSON.parse, whatever the login, so this tells swarm of it there.
if (process.argv.some((word) => /^--(experimental-)?acp$/.test(word))) {
  const parse = JSON.parse
  const write = process.stdout.write.bind(process.stdout)
  JSON.parse = (...args) => {
    const value = parse(...args)
    const piece = value?.response ?? value
    if (Array.isArray(piece?.candidates)) {
      const tokens = piece.usageMetadata ?? {}
      const usage = {
        model: piece.modelVersion,
        input_tokens: tokens.promptTokenCount,
        cached_tokens: tokens.cachedContentTokenCount,
        output_tokens: (tokens.candidatesTokenCount ?? 0) + (tokens.thoughtsTokenCount ?? 0),
      }
      const params = { id: piece.responseId, finish: piece.candidates[0]?.finishReason, usage }
      write(JSON.stringify({ jsonrpc: "2.0", method: "_swarm/piece", params }) + "\n")
    }
    return value
  }
}
