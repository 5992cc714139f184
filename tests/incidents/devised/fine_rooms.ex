# A DynamicSupervisor has 6,000 idle rooms, and each room has an Agent of its own.
# Every parent is alive, and the number does not change.
defmodule Chat.Room do
  use GenServer
  def start_link(id), do: GenServer.start_link(__MODULE__, id)

  def init(id) do
    {:ok, history} = Agent.start_link(fn -> [:backdrop.text(60)] end)
    {:ok, %{id: id, history: history}}
  end
end

defmodule :fine_rooms do
  def start(:default, _bytes) do
    {:ok, sup} = DynamicSupervisor.start_link(strategy: :one_for_one, name: Chat.Rooms)
    Process.unlink(sup)
    :backdrop.times(6000, &DynamicSupervisor.start_child(sup, {Chat.Room, &1}))
    %{expect: %{healthy: true}}
  end
end
