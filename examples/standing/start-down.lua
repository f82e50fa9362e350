-- HAProxy counts a server as up until its first check, so after a start or a reload it would send
-- requests to followers. This does what `init-state down` does in HAProxy 3.1 and later.
core.register_init(function()
    for name, server in pairs(core.backends["leader"].servers) do
        if name ~= "no-leader" then
            server:check_force_down()
        end
    end
end)
