# An Agent keeps the last two seconds of samples in a list, which it hands over and empties.
# Another keeps a queue of 60,000 readings, and drops one for each that it adds.
defmodule :fine_window do
  def start(:default, _bytes) do
    {:ok, batch} = Agent.start(fn -> [] end, name: Stats.Batch)
    {:ok, window} = Agent.start(fn -> :queue.from_list(Enum.map(1..60_000, &sample/1)) end, name: Stats.Window)

    :backdrop.drip(100, fn tick ->
      Agent.update(batch, &(Enum.map(1..2000, fn n -> sample(n) end) ++ &1), :infinity)
      Agent.update(window, &:queue.in(sample(tick), :queue.drop(&1)), :infinity)
      if rem(tick, 20) == 0, do: Agent.get_and_update(batch, &{length(&1), []}, :infinity)
    end)

    Process.sleep(4500)
    %{expect: %{healthy: true}}
  end

  defp sample(n), do: %{at: System.os_time(), source: :backdrop.text(56), value: n / 3}
end
