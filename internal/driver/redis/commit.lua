-- Runs steps, each all or nothing. Redis cannot roll back, so a step's guards
-- prove that its writes will succeed before the first one runs.
--
-- ARGV[1] is a program, which program.go writes and explains. Instructions take
-- their operands from the rest of ARGV, in order. For each step the reply holds 0
-- and the step's results, or else the origin of the instruction that failed, the
-- cause, a detail and whether the step had begun to apply.
local KEYS, ARGV, call, read = KEYS, ARGV, redis.pcall, struct.unpack
local type, tonumber, unpack, format, find = type, tonumber, unpack, string.format, string.find

local function failed(reply) return type(reply) == 'table' and reply.err end

-- The clock is read once. Each step that asks gets the next microsecond, and takes
-- longer than that, so no time repeats or lies ahead.
local now, before
local function clock()
  if not now then
    if not before then
      local time = call('TIME')
      before = time[1] * 1e6 + time[2] - 1
    end
    now, before = before + 1, before + 1
  end
  return now
end

local function isInteger(text) return find(text, '^%-?[1-9]%d*$') and #text <= (text:byte() == 45 and 21 or 20) or text == '0' end

-- Functions are made anew in each call, so those that few steps need wait until one does.
local arithmetic
local function loadArithmetic()
  -- Numbers are doubles here, so a long integer is cut into two halves.
  local function halves(text)
    local sign, digits = text:match('^(%-?)(%d+)$')
    sign = sign == '' and 1 or -1
    return sign * (tonumber(digits:sub(1, -11)) or 0), sign * digits:sub(-10)
  end

  local function below(a, b)
    local ah, al = halves(a)
    local bh, bl = halves(b)
    return (ah - bh) * 1e10 + (al - bl) < 0
  end

  local function join(high, low)
    local sign = ''
    if high * 1e10 + low < 0 then high, low, sign = -high, -low, '-' end
    high, low = high + math.floor(low / 1e10), low % 1e10
    return high == 0 and format('%s%d', sign, low) or format('%s%d%010d', sign, high, low)
  end

  local function addIntegers(a, b)
    local ah, al = halves(a)
    local bh, bl = halves(b)
    return join(ah + bh, al + bl)
  end

  -- toFloat and formatFloat match driver.Number's ParseFloat and FormatFloat.
  local function round(x, bits)
    if bits == 32 then x = read('f', struct.pack('f', x)) end
    return x - x == 0 and x
  end

  local function toFloat(text, bits)
    local x = not find(text, '[^-+.%deE]') and tonumber(text)
    return x and round(x, bits)
  end

  local function formatFloat(x, bits)
    if x == 0 then return '0' end
    for digits = bits == 32 and 6 or 15, 17 do
      local text = format('%.' .. digits .. 'g', x)
      if round(tonumber(text), bits) == x then return text end
    end
  end

  -- A slot's type is 1 + a driver.Number. These match its Width, Unpack and Pack.
  local function width(typ) return 8 / 2 ^ ((typ - 1) % 4) end

  local function fromSlot(slot, typ)
    slot = slot or '' -- Kvrocks has nil for an empty range
    slot = slot .. ('\0'):rep(width(typ) - #slot)
    if typ > 8 then
      local x = read(typ == 9 and '>d' or '>f', slot)
      return x - x == 0 and formatFloat(x, #slot * 8) or 'not finite'
    end
    if #slot < 8 then return format('%d', read((typ <= 4 and '>i' or '>I') .. #slot, slot)) end
    local high, low = 0, typ <= 4 and slot:byte() > 127 and -1 or 0
    for i = 1, #slot do
      low = low * 256 + slot:byte(i)
      high, low = high * 256 + math.floor(low / 1e10), low % 1e10
    end
    return join(high, low)
  end

  local function toSlot(text, typ)
    if typ > 8 then return struct.pack(typ == 9 and '>d' or '>f', tonumber(text)) end
    if width(typ) < 8 then return struct.pack((typ <= 4 and '>i' or '>I') .. width(typ), tonumber(text)) end
    local slot, high, low = '', halves(text)
    for _ = 1, 8 do
      low = low + high % 256 * 1e10
      slot, high, low = string.char(low % 256) .. slot, math.floor(high / 256), math.floor(low / 256)
    end
    return slot
  end

  arithmetic = {
    below = below, addIntegers = addIntegers, round = round, toFloat = toFloat, formatFloat = formatFloat,
    width = width, fromSlot = fromSlot, toSlot = toSlot,
  }
  return arithmetic
end

-- sameList compares a reply with n operands from a on. Modes 3 to 6 are: in order,
-- in order with scores, in any order, and pairs in any order.
local function sameList(mode, list, a, n)
  if #list ~= n then return false end
  local same = 0
  for i = 1, n do
    local got, want = list[i], ARGV[a + i - 1]
    if got ~= want and (mode ~= 4 or i % 2 == 1 or tonumber(got) ~= tonumber(want)) then break end
    same = i
  end
  if same == n or mode <= 4 then return same == n end
  local last, seen = mode - 5, {}
  for i = a, a + n - 1, last + 1 do seen[ARGV[i]] = ARGV[i + last] end
  for i = 1, n, last + 1 do
    if seen[list[i]] ~= list[i + last] then return false end
  end
  return true
end

local function get(key, field, typ)
  if typ > 0 then
    local A = arithmetic or loadArithmetic()
    local slot = call('GETRANGE', key, field, field + A.width(typ) - 1)
    return failed(slot) and slot or A.fromSlot(slot, typ)
  end
  if field then return call('HGET', key, field) end
  return call('GET', key)
end

-- The conditions (condition.go) end ARGV, and their sizes come last. If one fails,
-- no step runs.
local byte, sizes, names, allowed = string.byte, ARGV[#ARGV], #ARGV - 1, redis.acl_check_cmd
for i = #sizes, 1, -1 do
  local n, last = byte(sizes, i), names
  names = names - n % 128
  local known, permitted = true, true
  if allowed then known, permitted = pcall(allowed, unpack(ARGV, names + 1, last)) end
  if n >= 128 then
    if known and permitted and failed(call(unpack(ARGV, names + 1, last))) then return { err = 'TRYAGAIN the slot is migrating' } end
  elseif not known then
    return { err = 'ERR unknown command ' .. ARGV[names + 1] }
  elseif not permitted then
    return { err = 'NOPERM the user may not run ' .. ARGV[names + 1] .. ', or not on that key or channel' }
  end
end

local program, pc, a = ARGV[1], 1, 2
local out, size, sums = {}, 0, {}
while pc < #program do
  local stop, nextOperand
  stop, nextOperand, pc = read('<I4I4', program, pc)
  size = size + 1
  out[size], now = 0, nil
  local status, summed, written = size, 0, 0
  local cause, detail, passed, begun, assumed, deadline, fresh, lastOffset, lastTime

  while pc < stop do
    local op, mode, name, n, n2, k, k2, k3 = byte(program, pc, pc + 7)
    n, k = n + n2 * 256, k + k2 * 256 + k3 * 65536
    local key, reply = KEYS[k], nil

    if op <= 4 then -- the named command, on the key and n operands
      name = ARGV[names - name]
      if not key then
        reply = call(name, unpack(ARGV, a, a + n - 1))
      elseif n == 0 then
        reply = call(name, key)
      elseif n == 1 then
        reply = call(name, key, ARGV[a])
      else
        reply = call(name, key, unpack(ARGV, a, a + n - 1))
      end
      a = a + n
      if reply ~= 1 and reply ~= 0 and reply and type(reply) == 'table' and reply.err then -- type is a call, so it comes last
        if op < 4 or mode == 0 or ARGV[a] * 1000 > clock() then cause, detail = reply.err, key else a = a + 1 end
      elseif op == 0 then -- apply
        begun = true
        if mode == 1 then
          size = size + 1
          out[size] = reply
        end
      elseif op <= 2 then -- same, differs
        local same
        if mode == 0 then
          same, a = (reply or name == 'GETRANGE' and '') == ARGV[a], a + 1
        elseif mode == 1 then
          same = not reply
        elseif mode == 2 then
          same, a = reply and tonumber(reply) == tonumber(ARGV[a]), a + 1
        else
          n = tonumber(ARGV[a])
          same, a = sameList(mode, reply, a + 1, n), a + 1 + n
        end
        if (not same) == (op == 1) then cause = 'check' end
      elseif op == 3 then -- within
        local A = arithmetic or loadArithmetic()
        if mode > 128 then reply, mode = A.fromSlot(reply, mode - 128), mode > 136 and A.width(mode - 128) * 8 or 0 end
        local text, low, high = tostring(reply or 0), ARGV[a], ARGV[a + 1]
        local x = mode > 0 and A.toFloat(text, mode)
        a = a + 2
        if x then
          if low ~= '' and x < A.toFloat(low, mode) or high ~= '' and x > A.toFloat(high, mode) then cause = 'check' end
        elseif mode > 0 or not isInteger(text) then
          cause, detail = 'number', text
        elseif low ~= '' and A.below(text, low) or high ~= '' and A.below(high, text) then
          cause = 'check'
        end
      else -- a probe only has to succeed; in mode 1, unless the next operand, a deadline, has passed
        a = a + mode
      end

    elseif op <= 8 then -- on a value, or with n odd on a hash field or, with a name, a slot
      local field, cell = n % 2 == 1 and ARGV[a], nil
      a = a + n % 2
      if n % 4 >= 2 then -- the step's earlier writes count
        assumed, cell = assumed or {}, field and k .. ':' .. field or k
        reply = assumed[cell]
      end
      if reply == nil and op ~= 6 and (op ~= 7 or mode > 0) then reply = get(key, field, name) end
      if type(reply) == 'table' then
        cause, detail = reply.err, key
      elseif op == 5 then -- sum
        local stored, addend, sum = reply or '0', ARGV[a], nil
        if mode > 1 then
          local A = arithmetic or loadArithmetic()
          local x = A.toFloat(stored, mode)
          sum = x and A.round(x + A.toFloat(addend, mode), mode)
          sum, cause = sum and A.formatFloat(sum, mode), not x and 'number' or not sum and 'overflow'
        elseif not isInteger(stored) then
          cause = 'number'
        elseif #stored < 15 and #addend < 15 then
          if mode == 1 or cell then
            local x = stored + addend
            if mode == 1 and (x < tonumber(ARGV[a + 1]) or x > tonumber(ARGV[a + 2])) then cause = 'overflow' end
            sum = cell and format('%d', x)
          end
        else
          local A = arithmetic or loadArithmetic()
          sum = A.addIntegers(stored, addend)
          local low, high = '-9223372036854775808', '9223372036854775807'
          if mode == 1 then low, high = ARGV[a + 1], ARGV[a + 2] end
          if A.below(sum, low) or A.below(high, sum) then cause = 'overflow' end
        end
        summed, detail = summed + 1, stored
        sums[summed] = sum or -a -- or where the addend is, if Redis can add it
        a = a + (mode == 1 and 3 or 1)
        if cell then assumed[cell] = sum end
      elseif op == 6 then -- store the next sum
        local sum = -a
        if n >= 8 then a = a + 1 else written, sum = written + 1, sums[written + 1] end
        if type(sum) == 'number' then
          if field then reply = call('HINCRBY', key, field, ARGV[-sum]) else reply = call('INCRBY', key, ARGV[-sum]) end
          sum = reply
          if mode == 1 and type(sum) == 'number' and math.abs(sum) >= 2 ^ 53 then sum = get(key, field, 0) end
        elseif name > 0 then
          sum = (arithmetic or loadArithmetic()).toSlot(sum, name)
          reply = call('SETRANGE', key, field, sum)
        elseif field then
          reply = call('HSET', key, field, sum)
        else
          reply = call('SET', key, sum, 'KEEPTTL')
        end
        if type(reply) == 'table' then cause = reply.err end
        begun = begun or not cause
        if mode == 1 then
          size = size + 1
          out[size] = sum
        end
      elseif op == 7 then -- assume: 0 set, 1 set if absent, 2 delete if equal, 3 delete if past
        local operand = ARGV[a]
        a = a + 1
        if mode == 0 then
          assumed[cell] = n < 4 and operand
        elseif mode == 1 then
          assumed[cell] = reply or operand
        elseif mode == 2 and reply == operand or mode == 3 and operand * 1000 <= clock() then
          assumed[cell] = false
        end
      else -- delete if equal
        if reply ~= ARGV[a] then
          reply = 0
        elseif field then
          reply = call('HDEL', key, field)
        else
          reply = call('UNLINK', key)
        end
        cause, a = failed(reply), a + 1
        begun = begun or not cause
        if mode == 1 then
          size = size + 1
          out[size] = reply
        end
      end

    elseif op == 9 then -- n checks in one: the keys from this one on hold the operands
      reply = call('MGET', unpack(KEYS, k, k + n - 1))
      for i = 1, n do
        if reply[i] ~= ARGV[a + i - 1] then
          passed, detail = i - 1, KEYS[k + i - 1]
          cause = reply.err or not reply[i] and failed(call('GET', detail)) or 'check'
          break
        end
      end
      a = a + n

    elseif op == 10 then -- add the clock to operand n, in microseconds or milliseconds
      local offset = ARGV[a + n]
      if mode == 1 then
        ARGV[a + n] = format('%d', clock() / 1000 + offset)
      elseif byte(offset) == 40 then -- after a parenthesis
        ARGV[a + n] = format('(%d', clock() + offset:sub(2))
      else
        if offset ~= lastOffset then lastOffset, lastTime = offset, format('%d', clock() + offset) end
        ARGV[a + n] = lastTime
      end

    elseif op == 11 then -- remember the deadline of the key, or of its parts, or a new one
      deadline = call('PEXPIRETIME', key)
      fresh = deadline == -2
      for i = a + 1, a + n - 1 do
        if deadline == -2 then deadline = call('PEXPIRETIME', ARGV[i]) end
      end
      if deadline == -2 and ARGV[a] ~= '0' then deadline = math.floor(clock() / 1000) + ARGV[a] end
      cause, a = failed(deadline), a + n

    elseif op == 12 then -- restore it, if the key is new or was replaced
      if deadline > 0 and (fresh or mode == 1) then cause = failed(call('PEXPIREAT', key, format('%d', deadline))) end

    elseif op == 13 then -- move what a ZRANGE returns to the key, with a new score or their own
      local score, source = ARGV[a], ARGV[a + 2]
      reply = call(unpack(ARGV, a + 1, a + n - 1))
      cause, a = failed(reply), a + n
      for first = 1, #reply, 2000 do
        local members, scored = {}, {}
        for i = first, math.min(first + 1999, #reply), 2 do
          members[#members + 1] = reply[i]
          scored[i - first + 1], scored[i - first + 2] = score == '' and reply[i + 1] or score, reply[i]
        end
        cause = failed(call('ZADD', key, unpack(scored)))
        if cause then break end
        begun, cause = true, failed(call('ZREM', source, unpack(members)))
        if cause then break end
      end
      if mode == 1 then
        size = size + 1
        out[size] = reply
      end

    elseif op == 14 then -- tell the time
      size = size + 1
      out[size] = clock()

    elseif op == 15 then -- clear a slot, and delete a string of zeros
      local slot = call('GETRANGE', key, ARGV[a], ARGV[a + 1]) or ''
      cause, detail = failed(slot), key
      local set = not cause and find(slot, '%Z')
      if set then cause = failed(call('SETRANGE', key, ARGV[a], ('\0'):rep(#slot))) end
      begun, a = begun or not cause, a + 2
      if not cause and call('BITCOUNT', key) == 0 then cause = failed(call('UNLINK', key)) end
      if mode == 1 then
        size = size + 1
        out[size] = set and 1 or 0
      end

    elseif op == 16 then -- set a first deadline, or with n a later one; Kvrocks lacks NX and GT
      local old, new = call('PEXPIRETIME', key), math.floor(clock() / 1000) + ARGV[a]
      cause, a, reply = failed(old), a + 1, 0
      if not cause and (n == 0 and old == -1 or n == 1 and old > 0 and old < new) then
        reply = call('PEXPIREAT', key, format('%d', new))
        cause = failed(reply)
        begun = begun or not cause
      end
      if mode == 1 then
        size = size + 1
        out[size] = reply
      end

    else -- fail
      cause, detail = ARGV[a], key
    end

    if cause then
      for i = status + 4, size do out[i] = nil end
      out[status], out[status + 1] = read('<i4', program, pc + 8) - (passed or 0), cause
      out[status + 2], out[status + 3] = detail or '', begun and 1 or 0
      size, pc, a = status + 3, stop, nextOperand
    else
      pc = pc + 12
    end
  end
end
return out
