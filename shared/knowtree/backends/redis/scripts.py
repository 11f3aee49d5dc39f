"""The Lua scripts. Each names all its keys, which share one partition's hash tag."""

READ = """
-- KEYS: the partition's state, then histories. Returns the state, then each history's length and
-- its entries joined.
local reply = {redis.call('HGETALL', KEYS[1])}
for k = 2, #KEYS do
  local entries = redis.call('LRANGE', KEYS[k], 0, -1)
  reply[2 * k - 2], reply[2 * k - 1] = #entries, table.concat(entries)
end
return reply
"""

SET = """
-- KEYS: the state. ARGV: the owner, then fields and values. Returns 0 for a lost partition.
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], unpack(ARGV, 2))
return 1
"""

APPLY = """
-- KEYS: the state, the roster, the full students, then a history for each entry.
-- ARGV: a MessagePack array, and the entries joined, since Lua's MessagePack has no binary type.
-- Returns 0, and writes nothing, unless the owner and the position match.
local owner, from, to, catalog, duplicates, conflicts, sizes, joined, full, graded =
  unpack(cmsgpack.unpack(ARGV[1]))
local now = redis.call('HMGET', KEYS[1], 'owner', 'applied')
if now[1] ~= owner or (now[2] or '0') ~= from then return 0 end
-- A full Redis refuses a script's first write or none of them (Redis, "Scripting with Lua").
redis.call('HSET', KEYS[1], 'applied', to, 'catalog', catalog)
redis.call('HINCRBY', KEYS[1], 'duplicates', duplicates)
redis.call('HINCRBY', KEYS[1], 'conflicts', conflicts)
if graded then redis.call('HSET', KEYS[1], 'graded', to) end
local at = 0
for n, size in ipairs(sizes) do
  redis.call('RPUSH', KEYS[3 + n], string.sub(ARGV[2], at + 1, at + size))
  at = at + size
end
for _, member in ipairs(joined) do redis.call('ZADD', KEYS[2], 0, member) end
for _, member in ipairs(full) do redis.call('SADD', KEYS[3], member) end
return 1
"""

FORGET = """
-- KEYS: the roster, the full students, then histories. ARGV: the roster's member for each.
for n, member in ipairs(ARGV) do
  redis.call('DEL', KEYS[2 + n])
  redis.call('SREM', KEYS[2], member)
  redis.call('ZREM', KEYS[1], member)
end
"""
