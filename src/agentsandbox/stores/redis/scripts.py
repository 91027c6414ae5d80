"""The Lua scripts that write. Each is atomic, and safe to repeat.

Keys, after the prefix:

    format, counter         the format version; the last number of a run, question or entry
    run:ID                  a hash of the run's fields, and the last stamp written in each epoch
    runs, status:STATUS, fingerprint:FINGERPRINT        run ids, scored by key
    journal:ID              a list with one entry of framed records for each commit
    mail:ID, posted:ID      a list of framed letters; a hash from their ids to their stamps
    question:ID             a hash of its run and its data
    questions, asked:ID     the ids of all open questions, and of one run's, oldest first
    memo:KEY                a remembered value
    wakes, unread           ids of waiting runs, scored by wake_at; of runs with letters not seen
    entry:KEY, entries      a hash of its version and its data; all the keys, in order
    receipt:STAMP           there for a while after a put has won

Redis checks maxmemory only until a script's first write, so a full server refuses a script whole.
"""

from hashlib import sha1


class Script:
    """Lua that is given the prefix as `P`, its JSON request as `request`, and bytes by `blob()`."""

    def __init__(self, body: str) -> None:
        self.source = _PRELUDE + body
        self.sha = sha1(self.source.encode(), usedforsecurity=False).hexdigest()


_PRELUDE = """
local P, call, request, blobs = KEYS[1], redis.call, cjson.decode(ARGV[1]), 1
local function blob() blobs = blobs + 1; return ARGV[blobs] end
local clock = call('TIME')
local now = clock[1] + clock[2] / 1e6
local function set_status(id, key, old, new, wake_at)
  call('HSET', P..'run:'..id, 'status', new, 'updated_at', now, 'wake_at', wake_at)
  call('ZREM', P..'status:'..old, id)
  call('ZADD', P..'status:'..new, key, id)
  if old == 'waiting' then call('ZREM', P..'wakes', id) end
  if new == 'waiting' and wake_at ~= '' then call('ZADD', P..'wakes', wake_at, id) end
end
local function close_question(id, question)
  if call('ZREM', P..'asked:'..id, question) == 1 then
    call('ZREM', P..'questions', question)
    call('DEL', P..'question:'..question)
  end
end
"""

COMMIT = Script("""
local owner, seconds, stamp, commits = unpack(request)
local function create(id, name, fingerprint)
  local key = call('INCR', P..'counter')
  call('HSET', P..'run:'..id, 'key', key, 'name', name, 'fingerprint', fingerprint,
    'status', 'running', 'created_at', now, 'updated_at', now, 'wake_at', '', 'epoch', 1,
    'owner', owner, 'expires_at', now + seconds)
  for _, index in ipairs({'runs', 'status:running', 'fingerprint:'..fingerprint}) do
    call('ZADD', P..index, key, id)
  end
  return key
end
local function ask(id, question, data)
  local old = call('HGET', P..'question:'..question, 'run')
  local number = call('ZSCORE', P..'questions', question) or call('INCR', P..'counter')
  call('HSET', P..'question:'..question, 'run', id, 'data', data)
  if old then call('ZREM', P..'asked:'..old, question) end
  call('ZADD', P..'asked:'..id, number, question)
  call('ZADD', P..'questions', number, question)
end
local keys = {}
for n, commit in ipairs(commits) do
  local id, key, epoch, size, count, new, release, wake_at, asked, closed, seen = unpack(commit)
  local records, questions = blob(), {}
  for i = 1, #asked do questions[i] = blob() end
  if new then epoch, size = 1, 0 end
  local run, mark = P..'run:'..id, stamp..'.'..n
  local found = call('HMGET', run, 'key', 'epoch', 'size', 'owner', 'stamp:'..epoch)
  local held = tonumber(found[1]) == key and tonumber(found[2]) == epoch
    and tonumber(found[3]) == size and found[4]
  if found[5] == mark then
    keys[n] = tonumber(found[1])
  elseif (new and not found[1]) or (not new and held) then
    if new then key = create(id, unpack(new)) end
    call('HSET', run, 'size', size + count, 'stamp:'..epoch, mark)
    if count > 0 then call('RPUSH', P..'journal:'..id, records) end
    for i, question in ipairs(asked) do ask(id, question, questions[i]) end
    for _, question in ipairs(closed) do close_question(id, question) end
    if release then
      set_status(id, key, 'running', release, wake_at)
      call('HDEL', run, 'owner')
      if seen > 0 and seen >= call('LLEN', P..'mail:'..id) then call('SREM', P..'unread', id) end
    end
    keys[n] = key
  else
    keys[n] = 0
  end
end
return cjson.encode(keys)
""")

TAKE = Script("""
local id, dead_owner, me, seconds, stamp = unpack(request)
local run = P..'run:'..id
local key, epoch, size, status, owner, expires_at, claim = unpack(call('HMGET', run,
  'key', 'epoch', 'size', 'status', 'owner', 'expires_at', 'claim_stamp'))
if not key then return false end
if claim ~= stamp then
  if owner and owner ~= dead_owner and tonumber(expires_at) > now then
    return {owner, tostring(expires_at - now)}
  end
  epoch = epoch + 1
end
call('HSET', run, 'epoch', epoch, 'owner', me, 'expires_at', now + seconds, 'claim_stamp', stamp)
set_status(id, key, status, 'running', '')
return {tonumber(epoch), tonumber(size), tonumber(key)}
""")

RENEW = Script("""
local seconds, leases = unpack(request)
local lost = {}
for n, lease in ipairs(leases) do
  local run = P..'run:'..lease[1]
  local found = call('HMGET', run, 'key', 'epoch')
  if tonumber(found[1]) == lease[2] and tonumber(found[2]) == lease[3] then
    call('HSET', run, 'expires_at', now + seconds)
  else
    lost[#lost + 1] = n - 1
  end
end
return lost
""")

DELETE = Script("""
local ids, finished = unpack(request)
local deleted = {}
for _, id in ipairs(ids) do
  local status, fingerprint = unpack(call('HMGET', P..'run:'..id, 'status', 'fingerprint'))
  if finished[status] then
    call('DEL', P..'run:'..id, P..'journal:'..id, P..'mail:'..id, P..'posted:'..id)
    call('SREM', P..'unread', id)
    for _, index in ipairs({'runs', 'status:'..status, 'fingerprint:'..fingerprint}) do
      call('ZREM', P..index, id)
    end
    for _, question in ipairs(call('ZRANGE', P..'asked:'..id, 0, -1)) do
      close_question(id, question)
    end
    deleted[#deleted + 1] = id
  end
end
return deleted
""")

POST = Script("""
local stamp, letters = unpack(request)
local posted = {}
for n, letter in ipairs(letters) do
  local id, mark, framed = letter[1], stamp..'.'..n, blob()
  if call('EXISTS', P..'run:'..id) == 1
      and call('HSETNX', P..'posted:'..id, letter[2], mark) == 1 then
    call('RPUSH', P..'mail:'..id, framed)
    call('SADD', P..'unread', id)
  end
  posted[n] = call('HGET', P..'posted:'..id, letter[2]) == mark and 1 or 0
end
return posted
""")

PUT = Script("""
local key, version, stamp, seconds = unpack(request)
local entry, receipt, data = P..'entry:'..key, P..'receipt:'..stamp, blob()
if call('EXISTS', receipt) == 1 then return 1 end
if (call('HGET', entry, 'version') or '0') ~= version then return 0 end
if data then
  call('HSET', entry, 'version', call('INCR', P..'counter'), 'data', data)
  call('ZADD', P..'entries', 0, key)
else
  call('DEL', entry)
  call('ZREM', P..'entries', key)
end
call('SET', receipt, 1, 'EX', seconds)
return 1
""")
