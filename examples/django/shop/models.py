import uuid

from django.db import models


class Item(models.Model):
    stock = models.IntegerField()


class Customer(models.Model):
    email = models.TextField(unique=True)


class Order(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    item = models.ForeignKey(Item, on_delete=models.PROTECT)
    placed_at = models.DateTimeField(auto_now_add=True)
