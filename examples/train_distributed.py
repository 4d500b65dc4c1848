"""Trains the digits network with DistributedDataParallel. Two processes on one Linux machine:

GLOO_SOCKET_IFNAME=lo torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 examples/train_distributed.py
"""

import torch
import torch.distributed as dist

# Imported after init_process_group, as DDP would, this module keeps the group in its default arguments. The group's
# threads then outlive the interpreter, and now and then abort the process as it exits.
import torch.distributed.nn
import typer
from common import DIGITS, OFF_VALUE, ON_VALUE, digits_network, print_table, split_digits
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler
from tqdm import trange

import torchext
from torchext.nn import GeM, LearnedClip, OneHot


def train(epochs: int) -> None:
    leader = dist.get_rank() == 0
    train_data, test_data = split_digits()
    sampler = DistributedSampler(train_data)
    batches = DataLoader(train_data, 32, sampler=sampler)

    network = digits_network(LearnedClip, GeM())
    replicated = DistributedDataParallel(network)
    targets = OneHot(DIGITS, ON_VALUE, OFF_VALUE)
    optimizer = torch.optim.Adam(replicated.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epochs * len(batches))
    for epoch in trange(epochs, unit="epoch", disable=not leader):
        sampler.set_epoch(epoch)
        for images, labels in batches:
            optimizer.zero_grad()
            torchext.mean_of("squared_difference", replicated(images), targets(labels), None).backward()
            optimizer.step()
            schedule.step()

    images, labels = test_data.tensors
    with torch.inference_mode():
        accuracy = torchext.mean_of("eq", network(images).argmax(1), labels, None).item()
    learned = [f"{parameter.item():.6f}" for parameter in network.parameters() if parameter.dim() == 0]
    rows = [()] * dist.get_world_size()
    dist.all_gather_object(rows, (f"rank {dist.get_rank()}", f"{accuracy:.1%}", *learned))
    if leader:
        print_table(("Process", "Test accuracy", "First bound", "Second bound", "GeM's p"), rows)


def main(epochs: int = typer.Option(15, min=1)) -> None:
    """Train under torchrun, and print each process's test accuracy and learned values."""
    dist.init_process_group("gloo")
    # The model must go first. As the group's last owner, it would hold the GIL and wait for threads that need it.
    train(epochs)
    dist.destroy_process_group()


if __name__ == "__main__":
    typer.run(main)
