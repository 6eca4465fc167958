from django.db import transaction
from django.http import HttpRequest, JsonResponse
from django.urls import path

from shop.models import Customer, Item, Order


def sell(item: Item) -> JsonResponse:
    if item.stock < 1:
        return JsonResponse({"error": "sold out"}, status=409)
    item.stock -= 1
    item.save()
    return JsonResponse({"order": Order.objects.create(item=item).id}, status=201)


@transaction.atomic
def buy(request: HttpRequest, item: int) -> JsonResponse:
    """Two buyers can both see the last item, since a plain read locks nothing."""
    return sell(Item.objects.get(id=item))


@transaction.atomic
def buy_with_lock(request: HttpRequest, item: int) -> JsonResponse:
    return sell(Item.objects.select_for_update().get(id=item))


def sign_up(request: HttpRequest, email: str) -> JsonResponse:
    """This is safe only because the column is unique."""
    _, created = Customer.objects.get_or_create(email=email)
    return JsonResponse({"created": created})


urlpatterns = [
    path("items/<int:item>/buy", buy),
    path("items/<int:item>/buy-with-lock", buy_with_lock),
    path("customers/<email>", sign_up),
]
