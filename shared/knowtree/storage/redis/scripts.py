"""The Lua scripts. Each names all its keys, which share one partition's hash tag."""

READ = """
-- KEYS: the partition's state, then histories. ARGV: nothing, or where to start in each history.
-- Returns the state, then for each history the number of entries and the entries joined.
local reply = {redis.call('HGETALL', KEYS[1])}
for k = 2, #KEYS do
  local entries = redis.call('LRANGE', KEYS[k], ARGV[k - 1] or 0, -1)
  reply[2 * k - 2], reply[2 * k - 1] = #entries, table.concat(entries)
end
return reply
"""

GROUPS = """
-- KEYS: the groups. ARGV: where to start, where to end, and how many. Returns each one's name,
-- which is what comes before the slash in its members, and its size. '0' follows '/' in ASCII.
local reply, from = {}, ARGV[1]
for n = 1, tonumber(ARGV[3]) do
  local member = redis.call('ZRANGEBYLEX', KEYS[1], from, ARGV[2], 'LIMIT', 0, 1)[1]
  if not member then break end
  local name = string.match(member, '^[^/]*')
  from = '[' .. name .. '0'
  reply[n] = {name, redis.call('ZLEXCOUNT', KEYS[1], '[' .. member, '(' .. name .. '0')}
end
return reply
"""

SET = """
-- KEYS: the state. ARGV: the owner, then fields and values. Returns 0 for a lost partition.
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], unpack(ARGV, 2))
return 1
"""

ADVERTISE = """
-- KEYS: the state and the address. ARGV: the owner and its address. Returns 0 for a lost partition.
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[2], ARGV[2])
return 1
"""

APPLY = """
-- KEYS: the state, the roster, the full students, the groups, then the histories that get entries.
-- ARGV: a MessagePack array, and the entries joined, since Lua's MessagePack has no binary type.
-- Returns 0, and writes nothing, unless the owner and the position match.
local owner, from, to, catalog, duplicates, conflicts, counts, sizes, joined, full, graded, left,
  enrolled = unpack(cmsgpack.unpack(ARGV[1]))
local now = redis.call('HMGET', KEYS[1], 'owner', 'applied')
if now[1] ~= owner or (now[2] or '0') ~= from then return 0 end
-- A full Redis refuses a script's first write or none of them (Redis, "Scripting with Lua").
redis.call('HSET', KEYS[1], 'applied', to, 'catalog', catalog)
redis.call('HINCRBY', KEYS[1], 'duplicates', duplicates)
redis.call('HINCRBY', KEYS[1], 'conflicts', conflicts)
if graded then redis.call('HSET', KEYS[1], 'graded', to) end
local at, entry = 0, 0
for n, count in ipairs(counts) do
  for _ = 1, count do
    entry = entry + 1
    redis.call('RPUSH', KEYS[4 + n], string.sub(ARGV[2], at + 1, at + sizes[entry]))
    at = at + sizes[entry]
  end
end
for _, member in ipairs(joined) do redis.call('ZADD', KEYS[2], 0, member) end
for _, member in ipairs(full) do redis.call('SADD', KEYS[3], member) end
for _, member in ipairs(left) do redis.call('ZREM', KEYS[4], member) end
for _, member in ipairs(enrolled) do redis.call('ZADD', KEYS[4], 0, member) end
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

INDEX = """
-- KEYS: the index. ARGV: the offsets that some pairs span, their number, the pairs, and then keys
-- to look up. Returns the offset that the index has reached, and those keys' values.
local reached = tonumber(redis.call('HGET', KEYS[1], 'applied') or 0)
local last = 3 + 2 * tonumber(ARGV[3])
if tonumber(ARGV[1]) <= reached and reached < tonumber(ARGV[2]) then
  redis.call('HSET', KEYS[1], 'applied', ARGV[2])
  for n = 4, last, 2 do redis.call('HSETNX', KEYS[1], ARGV[n], ARGV[n + 1]) end
  reached = tonumber(ARGV[2])
end
local reply = {reached}
for n = last + 1, #ARGV do reply[#reply + 1] = redis.call('HGET', KEYS[1], ARGV[n]) or '' end
return reply
"""
