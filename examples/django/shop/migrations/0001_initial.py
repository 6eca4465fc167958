import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel("Item", [
            ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("stock", models.IntegerField()),
        ]),
        migrations.CreateModel("Customer", [
            ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("email", models.TextField(unique=True)),
        ]),
        migrations.CreateModel("Order", [
            ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
            ("item", models.ForeignKey(on_delete=models.PROTECT, to="shop.item")),
            ("placed_at", models.DateTimeField(auto_now_add=True)),
        ]),
    ]
