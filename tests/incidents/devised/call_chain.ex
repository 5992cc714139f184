# Requests call the authoriser, which is calling the token store, which waits with no timeout
# for an answer on a socket. The requests pile up with their parameters.
defmodule Auth.TokenStore do
  use GenServer

  def init(_) do
    {:ok, listener} = :gen_tcp.listen(0, ip: {127, 0, 0, 1}, active: false)
    {:ok, port} = :inet.port(listener)
    :gen_tcp.connect({127, 0, 0, 1}, port, active: false)
  end

  def handle_call(:refresh, _from, socket), do: {:reply, :gen_tcp.recv(socket, 0), socket}
end

defmodule Auth.Authoriser do
  use GenServer
  def init(_), do: {:ok, nil}
  def handle_call({:check, _user}, _from, _), do: {:reply, :ok, GenServer.call(Auth.TokenStore, :refresh, :infinity)}
end

defmodule Web.OrderController do
  def create(user) do
    params = for _ <- 1..60, into: %{}, do: {:backdrop.text(12), :backdrop.text(50)}
    :ok = GenServer.call(Auth.Authoriser, {:check, user}, :infinity)
    map_size(params)
  end
end

defmodule :call_chain do
  def start(:default, bytes) do
    {:ok, root} = GenServer.start(Auth.TokenStore, [], name: Auth.TokenStore)
    {:ok, _} = GenServer.start(Auth.Authoriser, [], name: Auth.Authoriser)
    request = &Task.start(Web.OrderController, :create, [&1])
    limit = :erlang.memory(:processes) + bytes
    :backdrop.fill(limit, fn -> :erlang.memory(:processes) end, fn -> :backdrop.times(200, request); Process.sleep(20) end)
    :backdrop.drip(100, request)
    %{expect: %{root_pid: root}}
  end
end
