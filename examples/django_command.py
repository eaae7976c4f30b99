"""A Django management command. Save it as APP/management/commands/send_invoices.py."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

import joblock


def skip(holder: joblock.Status) -> str:
    return f"skipped: {holder.refusal}"  # Django prints what handle() returns.


class Command(BaseCommand):
    help = "Send a month's invoices."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("month", type=int)

    @joblock.exclusive("send-invoices", on_busy=skip)
    def handle(self, *args: Any, **options: Any) -> str:
        if not 1 <= options["month"] <= 12:
            raise CommandError("there is no such month")
        return "sent"
