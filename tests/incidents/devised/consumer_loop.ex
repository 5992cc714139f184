# A consumer calls itself for the next message and acknowledges afterwards, so the call is not
# the last thing it does. Each message leaves a frame, with the message in it.
defmodule Events.Consumer do
  def consume(count) do
    receive do
      {:deliver, from, message} ->
        send(from, :taken)
        consume(count + 1)
        acknowledge(message)

      :cancelled ->
        count
    end
  end

  defp acknowledge(message), do: :ets.member(:catalogue, message.tag)
end

defmodule :consumer_loop do
  def start(:default, bytes) do
    {:ok, pid} = Task.start(Events.Consumer, :consume, [0])
    deliver = fn n -> send(pid, {:deliver, self(), %{tag: n, body: :backdrop.text(48)}}); receive(do: (:taken -> :ok)) end
    :backdrop.times(div(bytes, 200), deliver)
    :backdrop.drip(100, fn _ -> :backdrop.times(30, deliver) end)
    %{expect: %{pid: pid}}
  end
end
