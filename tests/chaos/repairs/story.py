"""A run in order of time, for whoever must find out why it went wrong."""


def tell(record, operations, diary):
    began = min(operation.created_at.timestamp() for operation in operations)
    lines = list(diary)
    for (fact, name), changes in record.history.items():
        lines += [(at, f"  {name} {fact}: {value}") for at, value in changes[1:] if fact != "tasks"]
    lines += [(drop.at, f"  {drop.app} lost one on {drop.host}: {drop.cause}") for drop in record.drops]
    for operation in operations:
        label = f"#{operation.pk} {operation}"
        lines.append((operation.created_at.timestamp(), f"{label}: asked for"))
        for step in operation.steps:
            if step.sent_at:
                lines.append((step.sent_at.timestamp(), f"{label}: {step.label}: request {step.sends}, {step.reply}"))
            if step.finished_at:
                lines.append((step.finished_at.timestamp(), f"{label}: {step.label}: {step.state}. {step.note}"))
        if operation.finished_at:
            lines.append((operation.finished_at.timestamp(), f"{label}: {operation.state.upper()}. {operation.latest}"))
    return [f"{at - began:6.1f} {text}" for at, text in sorted(lines)]
