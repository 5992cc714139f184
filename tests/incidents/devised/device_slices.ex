# Each device's process keeps its token from the 200 KB manifest that the device sent on
# connecting. String.split/3 gave a part of that binary, and not a copy.
defmodule Fleet.Device do
  use GenServer

  def init(manifest) do
    [token, _rest] = String.split(manifest, "\n", parts: 2)
    {:ok, %{token: token, seen: 0}, :hibernate}
  end
end

defmodule :device_slices do
  def start(:default, bytes) do
    :backdrop.times(div(bytes, 200_000), &connect/1)
    :backdrop.drip(1000, &connect/1)
    %{expect: %{module: Fleet.Device}}
  end

  defp connect(_), do: :backdrop.await(fn -> GenServer.start(Fleet.Device, Enum.join([:backdrop.text(120), :backdrop.text(200_000)], "\n")) end)
end
