# A presence server keeps what it knows of each socket in a map by pid. It removes one when
# told to, and sockets that drop never tell it.
defmodule Chat.Presence do
  use GenServer
  def init(_), do: {:ok, %{topic: "lobby", sockets: %{}}}
  def handle_call({:join, meta}, {pid, _}, state), do: {:reply, :ok, put_in(state.sockets[pid], meta)}
  def handle_call(:leave, {pid, _}, state), do: {:reply, :ok, %{state | sockets: Map.delete(state.sockets, pid)}}
end

defmodule :presence_map do
  def start(:default, bytes) do
    {:ok, pid} = GenServer.start(Chat.Presence, [], name: Chat.Presence)
    for n <- 1..300, do: spawn(fn -> join(n); Process.sleep(:infinity) end)
    :backdrop.times(div(bytes, 700), &visit/1)
    :backdrop.drip(100, fn _ -> :backdrop.times(10, &visit/1) end)
    %{expect: %{pid: pid}}
  end

  defp visit(n), do: :backdrop.await(fn -> join(n) end)
  defp join(n), do: GenServer.call(Chat.Presence, {:join, %{user: n, name: :backdrop.text(20), agent: :backdrop.text(60), rooms: Enum.to_list(n..(n + 12))}}, :infinity)
end
