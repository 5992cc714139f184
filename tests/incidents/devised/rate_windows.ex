# A rate limiter counts in a map by client and second, and never drops the seconds that are past.
# There are only 200 clients.
defmodule Api.Limiter do
  use GenServer
  def init(_), do: {:ok, %{limit: 100, counts: %{}}}

  def handle_call({:hit, client, second}, _from, state) do
    counts = Map.update(state.counts, {client, second}, 1, &(&1 + 1))
    {:reply, counts[{client, second}] <= state.limit, %{state | counts: counts}}
  end
end

defmodule :rate_windows do
  def start(:default, bytes) do
    {:ok, pid} = GenServer.start(Api.Limiter, [], name: Api.Limiter)
    now = System.os_time(:second)
    :backdrop.times(div(bytes, 200 * 160), &traffic(now - &1))
    :backdrop.drip(500, fn _ -> traffic(System.os_time(:second)) end)
    %{expect: %{pid: pid}}
  end

  defp traffic(second), do: :backdrop.times(200, &GenServer.call(Api.Limiter, {:hit, "192.0.2.#{&1}", second}, :infinity))
end
