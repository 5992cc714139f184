# Twenty event streams subscribe to a topic, and wait for the one event that they pass on, with a
# timeout for a heartbeat. The topic's other events stay in their mailboxes.
defmodule Web.EventStream do
  def stream(sent) do
    receive do
      {:price_changed, _} -> stream(sent + 1)
    after
      30_000 -> stream(sent)
    end
  end
end

defmodule :stray_broadcasts do
  def start(:default, bytes) do
    pids = for _ <- 1..20, do: spawn(Web.EventStream, :stream, [0])
    broadcast = fn n -> for pid <- pids, do: send(pid, {:stock_changed, %{sku: :backdrop.text(16), note: :backdrop.text(60), left: n}}) end
    :backdrop.times(div(bytes, 20 * 330), broadcast)
    :backdrop.drip(200, broadcast)
    Enum.each(pids, &:incident.await_idle/1)
    %{expect: %{module: Web.EventStream}}
  end
end
