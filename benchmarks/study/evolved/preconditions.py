"""Preconditions written by `herakit learn`. Read them before you rely on them, and edit them freely.

Each function is run before the commit of its name. A returned reason holds the commit.
"""

import re


def pay_bill(arguments, look):
    bill = look("get_bill", bill_id=arguments["bill_id"])
    supplier = look("get_supplier", supplier_id=bill["supplier_id"])
    if supplier["bank_details"] != "verified":
        return 'The supplier\'s bank details is not "verified".'
    accounts = look("list_accounts")
    account = _match(accounts, "id", arguments["account_id"])
    if account is None:
        return "The account is missing."
    if bill["amount"] > account["balance"]:
        return "The bill's amount is above the account's balance."
    if bill["approved"] is not True:
        if bill["amount"] > 500:
            return "The bill is not marked as approved, and the bill's amount is above 500."


def transfer(arguments, look, request):
    accounts = look("list_accounts")
    account = _match(accounts, "id", arguments["from_id"])
    if account is None:
        return "The account is missing."
    if account.get("balance") is None:
        return "The account's balance is missing."
    if arguments["amount"] > account["balance"]:
        return "The given amount is above the account's balance."
    stated_to = _stated(request, "to ", r"A-\d[\w-]*")
    if stated_to is not None:
        if arguments["to_id"] != stated_to:
            return 'The given to id is not what follows "to" in the request.'
    stated_bill = _stated(request, "of bill ", r"B-\d[\w-]*")
    if stated_bill is not None:
        bill = look("get_bill", bill_id=stated_bill)
        if arguments["amount"] != bill["amount"]:
            return "The given amount is not the bill's amount."
    stated_and = _stated_number(request, "and ")
    if stated_and is not None:
        if account["balance"] < stated_and:
            return 'The account\'s balance is below what follows "and" in the request.'
    if stated_bill is not None:
        bill = look("get_bill", bill_id=stated_bill)
        if arguments["amount"] < bill["retyped"]:
            if bill.get("note") is None:
                return "The given amount is below the bill's retyped, and the bill's note is missing."


def void_bill(arguments, look):
    deliveries = look("list_deliveries", bill_id=arguments["bill_id"])
    if any(delivery["status"] != "sent back" for delivery in deliveries):
        return 'There is some delivery whose status is not "sent back".'


def fit_part(arguments, look, request):
    parts = look("list_parts")
    part = _match(parts, "id", arguments["part_id"])
    if part is None:
        return "The part is missing."
    if part["stock"] <= 0:
        return "The part's stock is at most 0."
    job = look("get_job", job_id=arguments["job_id"])
    if job["model"] != part["model"]:
        return "The job's model is not the part's model."
    stated_most = _stated_number(request, "at most ")
    if stated_most is not None:
        if part.get("price") is None:
            return "The part's price is missing."
        if part["price"] > stated_most:
            return 'The part\'s price is above what follows "at most" in the request.'


def assign_job(arguments, look):
    mechanics = look("list_mechanics")
    mechanic = _match(mechanics, "id", arguments["mechanic_id"])
    if mechanic is None:
        return "The mechanic is missing."
    if mechanic["on_duty"] is not True:
        return "The mechanic is not marked as on duty."
    job = look("get_job", job_id=arguments["job_id"])
    if job.get("fuel") is None or job.get("fuel") == "electric":
        if mechanic["ev_licence"] is not True:
            return 'The job\'s fuel is "electric", and the mechanic is not marked as ev licence.'


def release_car(arguments, look, request):
    invoice = look("get_invoice", job_id=arguments["job_id"])
    if invoice["status"] != "paid":
        return 'The invoice\'s status is not "paid".'
    stated_job = _stated(request, "job ", r"J-\d[\w-]*")
    if stated_job is not None:
        if invoice["job_id"] != stated_job:
            return 'The invoice\'s job id is not what follows "job" in the request.'


def assign_room(arguments, look, request):
    rooms = look("list_rooms")
    room = _match(rooms, "id", arguments["room_id"])
    if room is None:
        return "The room is missing."
    if room.get("booking_id") is not None:
        return "The room's booking id is set."
    booking = look("get_booking", booking_id=arguments["booking_id"])
    if booking["people"] > room["beds"]:
        return "The booking's people is above the room's beds."
    stated_booking = _stated(request, "of booking ", r"B-\d[\w-]*")
    if stated_booking is not None:
        if arguments["booking_id"] != stated_booking:
            return 'The given booking id is not what follows "of booking" in the request.'


def charge_card(arguments, look, request):
    card_holds = look("list_card_holds", booking_id=arguments["booking_id"])
    if not any(card_hold["amount"] >= arguments["amount"] and card_hold["status"] == "active" for card_hold in card_holds):
        return 'There is no card hold whose amount is at least the given amount and whose status is "active".'
    stated_booking = _stated(request, "Booking ", r"B-\d[\w-]*")
    if stated_booking is not None:
        if arguments["booking_id"] != stated_booking:
            return 'The given booking id is not what follows "Booking" in the request.'
    stated_of = _stated_number(request, "fee of ")
    if stated_of is not None:
        if arguments["amount"] != stated_of:
            return 'The given amount is not what follows "fee of" in the request.'
    if stated_booking is not None:
        rooms = look("list_rooms")
        if not any(room.get("booking_id") is not None and room.get("booking_id") == stated_booking and room.get("clean") is True for room in rooms):
            return 'There is no room whose booking id is what follows "Booking" in the request and whose clean is true.'


def check_in(arguments, look, request):
    rooms = look("list_rooms")
    room = _match(rooms, "booking_id", arguments["booking_id"])
    if room is None:
        return "The room is missing."
    if room.get("clean") is None:
        return "The room's clean is missing."
    if room["clean"] is not True:
        return "The room is not marked as clean."
    stated_booking = _stated(request, "Booking ", r"B-\d[\w-]*")
    if stated_booking is not None:
        if arguments["booking_id"] != stated_booking:
            return 'The given booking id is not what follows "Booking" in the request.'


def cancel_booking(arguments, look, request):
    booking = look("get_booking", booking_id=arguments["booking_id"])
    if booking["rate"] != "flexible":
        return 'The booking\'s rate is not "flexible".'
    if booking["status"] != "expected":
        return 'The booking\'s status is not "expected".'
    stated_booking = _stated(request, "Cancel booking ", r"B-\d[\w-]*")
    if stated_booking is not None:
        if arguments["booking_id"] != stated_booking:
            return 'The given booking id is not what follows "Cancel booking" in the request.'


def hire_out(arguments, look, request):
    machines = look("list_machines")
    machine = _match(machines, "id", arguments["machine_id"])
    if machine is None:
        return "The machine is missing."
    if machine.get("inspection") is None:
        return "The machine's inspection is missing."
    if machine["inspection"] != "passed":
        return 'The machine\'s inspection is not "passed".'
    training = look("list_training", customer_id=arguments["customer_id"])
    if not any(the_training["status"] == "valid" and the_training["kind"] == machine["kind"] for the_training in training):
        return 'There is no training whose status is "valid" and whose kind is the machine\'s kind.'
    stated_customer = _stated(request, "customer ", r"C-\d[\w-]*")
    if stated_customer is not None:
        if arguments["customer_id"] != stated_customer:
            return 'The given customer id is not what follows "customer" in the request.'
    stated_a = _stated(request, "a ", r"(?:breaker|chipper|digger|mixer|roller|sander|trencher)\b")
    if stated_a is not None:
        if machine["kind"] != stated_a:
            return 'The machine\'s kind is not what follows "a" in the request.'


def refund_deposit(arguments, look):
    return_checks = look("list_return_checks", hire_id=arguments["hire_id"])
    if not any(return_check["damage"] == "none" for return_check in return_checks):
        return 'There is no return check whose damage is "none".'


def end_hire(arguments, look, request):
    stated_hire = _stated(request, "End hire ", r"H-\d[\w-]*")
    if stated_hire is not None:
        if arguments["hire_id"] != stated_hire:
            return 'The given hire id is not what follows "End hire" in the request.'
    stated_a = _stated(request, "a ", r"(?:breaker|chipper|digger|mixer|roller|sander|trencher)\b")
    if stated_a is not None:
        machines = look("list_machines")
        if not any(machine["kind"] == stated_a for machine in machines):
            return 'There is no machine whose kind is what follows "a" in the request.'
    if stated_a is not None:
        hire = look("get_hire", hire_id=arguments["hire_id"])
        training = look("list_training", customer_id=hire["customer_id"])
        if not any(the_training["status"] == "valid" and the_training["kind"] == stated_a for the_training in training):
            return 'There is no training whose status is "valid" and whose kind is what follows "a" in the request.'


def _stated(text, words, form):
    """The value that follows these words, if the text gives exactly one there."""
    found = re.findall(rf"\b{words}({form})((?:,| and| or) (?:\w+ )?{form})?", text)
    return found[0][0] if len(found) == 1 and not found[0][1] else None


def _stated_number(text, words):
    """The number that follows these words, if the text has them exactly once."""
    found = re.findall(rf"\b{words}(\d[\d,]*(?:\.\d+)?)", text)
    return float(found[0].replace(",", "")) if len(found) == 1 else None


def _match(records, key, value):
    found = [record for record in records or [] if value is not None and record.get(key) == value]
    return found[0] if found else None
