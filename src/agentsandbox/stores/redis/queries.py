"""The Lua scripts that read. The keys are described in `scripts`."""

from agentsandbox.stores.redis.scripts import Script

_ROW = """
local function row_of(id)
  local row = call('HMGET', P..'run:'..id, 'key', 'expires_at', 'name', 'fingerprint',
    'status', 'created_at', 'updated_at', 'wake_at', 'owner')
  if not row[1] then return false end
  row[2], row[9] = id, tonumber(row[2]) > now and row[9]
  return row
end
"""

# Each entry holds a record or more, so the last n hold the last n records. They are joined here,
# because the client is slow to parse a long list.
READ = Script("""
local id, start = unpack(request)
local size = tonumber(call('HGET', P..'run:'..id, 'size') or 0)
if size <= start then return {size} end
local reply = {size}
local entries = call('LRANGE', P..'journal:'..id, start > 0 and start - size or 0, -1)
for first = 1, #entries, 1000 do
  reply[#reply + 1] = table.concat(entries, '', first, math.min(first + 999, #entries))
end
return reply
""")

# Looks at the next `count` runs of the smallest index that covers the filter. Returns the key to
# go on from, and those of them that pass `name` and `search`.
LIST = Script(
    _ROW
    + """
local run_id, fingerprint, statuses, name, search, before, count = unpack(request)
local function contains(text) return string.find(string.lower(text), search, 1, true) end
local function passes(id)
  if not name and search == '' then return true end
  local its = call('HGET', P..'run:'..id, 'name')
  return its and its == (name or its) and (contains(id) or contains(its))
end
local indexes, total = {}, 0
for i, status in ipairs(statuses) do
  indexes[i] = P..'status:'..status
  total = total + call('ZCARD', indexes[i])
end
if fingerprint and (#indexes == 0 or call('ZCARD', P..'fingerprint:'..fingerprint) < total) then
  indexes = {P..'fingerprint:'..fingerprint}
end
if #indexes == 0 then indexes = {P..'runs'} end
local found = {}
if run_id then found, indexes = {{run_id}}, {} end
for _, index in ipairs(indexes) do
  local page = call('ZREVRANGEBYSCORE', index, '('..before, 0, 'WITHSCORES', 'LIMIT', 0, count)
  for i = 1, #page, 2 do found[#found + 1] = {page[i], tonumber(page[i + 1])} end
end
if #indexes > 1 then table.sort(found, function(a, b) return a[2] > b[2] end) end
local rows = {}
for i = 1, math.min(#found, count) do
  rows[#rows + 1] = passes(found[i][1]) and row_of(found[i][1]) or nil
end
return cjson.encode({found[count] and found[count][2] or false, rows})
"""
)

DUE = Script(
    _ROW
    + """
local me, count = unpack(request)
local rows = {}
for _, id in ipairs(call('ZRANGE', P..'status:running', 0, -1)) do
  local row = row_of(id)
  if row[9] ~= me then rows[#rows + 1] = row end
end
local enough = #rows + count
for _, id in ipairs(call('SMEMBERS', P..'unread')) do
  if #rows >= enough then break end
  if call('HGET', P..'run:'..id, 'status') == 'waiting' then rows[#rows + 1] = row_of(id) end
end
for _, id in ipairs(call('ZRANGEBYSCORE', P..'wakes', '-inf', now, 'LIMIT', 0, count)) do
  local row = row_of(id)
  local wake_at = row and row[5] == 'waiting' and tonumber(row[8])
  -- A process of format 1 moves a run on without keeping this index.
  if not wake_at then call('ZREM', P..'wakes', id)
  elseif wake_at > now then call('ZADD', P..'wakes', row[8], id)
  else rows[#rows + 1] = row end
end
return cjson.encode(rows)
"""
)

# Returns the key to go on from, and a page's counts by name and owner.
TALLY = Script("""
local status, since, before, count = unpack(request)
local ids = call('ZREVRANGEBYSCORE', P..'status:'..status, '('..before, 0, 'LIMIT', 0, count)
local counts, last = {}, false
for i, id in ipairs(ids) do
  local name, created_at, owner, expires_at, key = unpack(call('HMGET', P..'run:'..id,
    'name', 'created_at', 'owner', 'expires_at', 'key'))
  if tonumber(created_at) < tonumber(since) then break end
  owner = owner and tonumber(expires_at) > now and owner or ''
  counts[name] = counts[name] or {}
  counts[name][owner] = (counts[name][owner] or 0) + 1
  last = i == count and key
end
return cjson.encode({last, counts})
""")

MAIL = Script("""
local letters = {}
for _, seen in ipairs(request) do
  for _, framed in ipairs(call('LRANGE', P..'mail:'..seen[1], seen[2], -1)) do
    letters[#letters + 1] = {seen[1], framed}
  end
end
return letters
""")

# Returns the number to go on from, and those of a page that are open, or how many are.
QUESTIONS = Script("""
local run_id, question_id, after, count, counting = unpack(request)
local index = P..(run_id and 'asked:'..run_id or 'questions')
local page = question_id and {question_id, call('ZSCORE', index, question_id) or 0}
  or call('ZRANGEBYSCORE', index, '('..after, '+inf', 'WITHSCORES', 'LIMIT', 0, count)
local open = {}
for i = 1, #page, 2 do
  local id, number = page[i], tonumber(page[i + 1])
  local run, data = unpack(call('HMGET', P..'question:'..id, 'run', counting and 'run' or 'data'))
  if number > tonumber(after) and call('HEXISTS', P..'posted:'..run, id) == 0 then
    open[#open + 1] = {run, id, data, number}
  end
end
return {not question_id and page[2 * count] or false, counting and #open or open}
""")

ENTRIES = Script("""
local low, high, count = unpack(request)
local found = {}
for i, key in ipairs(call('ZRANGEBYLEX', P..'entries', low, high, 'LIMIT', 0, count)) do
  found[i] = {key, unpack(call('HMGET', P..'entry:'..key, 'version', 'data'))}
end
return found
""")
