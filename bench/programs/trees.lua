-- Builds and walks as many binary trees as its argument says, leaving them to the garbage collector.
local function build(depth)
    if depth == 0 then
        return {}
    end
    return { build(depth - 1), build(depth - 1) }
end

local function count(tree)
    return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1
end

for _ = 1, tonumber(arg[1]) do
    assert(count(build(12)) == 8191)
end
