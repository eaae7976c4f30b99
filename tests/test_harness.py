"""The tests end the processes that they started, and no others."""

from harness.process import Process, is_alive


def test_children_that_outlive_a_process_are_ended_with_it():
    parent = Process(["sh", "-c", "sleep 600 & echo $!"])
    child = int(parent.hear())
    assert parent.wait() == 0
    assert is_alive(child)
    parent.close()
    assert not is_alive(child)


def test_a_process_that_was_given_a_finished_ones_pid_is_spared():
    finished, bystander = Process(["true"]), Process(["cat"])
    assert finished.wait() == 0
    finished.popen.pid = bystander.pid
    finished.close()
    assert bystander.ask("alive") == "alive"
