"""What the names of columns and tables usually mean.

A name is compared as one word, without case, accents or separators, and must match a whole pattern. So
`cost_price` is a cost and no price, and `customer_name` means nothing. Only what is listed here can be released.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum
from functools import cache

_ID = "(id|no|nr|num|number|key|code|ref|sk|uuid|guid|nummer|numero|codigo|codice|cod|n)"
_ORDER = (
    "(sales?|pos|web|customer)?(order|invoice|basket|receipt|transaction|txn|trans|trx|tx|ticket|cart|bill|sale"
    "|purchase|check|checkout|bon|kassenbon|beleg|bestell|bestellung|auftrags?|rechnungs?|commande|facture|vente"
    "|pedido|factura|fatura|venta|venda|ordine|scontrino|fattura|bestelling|factuur)"
)
_PRODUCT = (
    "(product|prod|item|article|part|stock|goods|material"
    "|artikel|produkt|produit|producto|produto|articulo|prodotto|articolo)"
)
_OF_LINE = "(line|lineitem|item|product)?"
_MONEY = "(cents|usd|eur|gbp|net|gross|netto|brutto|ht|ttc)?"
_SUM = "(total|amount|amt|value|sum)"
_PRICE = "(price|preis|prix|precio|preco|prezzo|prijs)"
_COST = "(costs?|cogs|kosten|cout|costo|coste|custo)"
_EACH = "(each|perunit|peritem|unit|unitaire|unitario)?"
_WHEN = "(date|at|on|time|timestamp|datetime|ts|dt|day|datum|zeit)"


def _key(thing: str) -> str:
    return f"{thing}{_ID}?|{_ID}(de|du)?{thing}"


class Meaning(Enum):
    """Patterns, the surest first."""

    BASKET = ("tid", _key(_ORDER), f"(session|visit|trip|document|doc){_ID}")
    ITEM = (
        f"{_PRODUCT}{_ID}|{_ID}(de|du)?{_PRODUCT}|{_OF_LINE}sku{_ID}?|item",
        f"{_PRODUCT}|(variant|productvariant|track|menuitem){_ID}|(ean|upc|gtin|plu|asin|isbn|barcode)(13|{_ID})?",
    )
    QUANTITY = (
        "(line|lineitem|item|product|order|sales?|sold)?(qty|quantity|units)(sold|ordered|purchased)?"
        "|menge|anzahl|stueck|stuck|quantite|qte|cantidad|unidades|quantidade|qtd|quantita|aantal",
        "(item|unit)?count|pieces|pcs|(num|n|numberof)(units|items)",
    )
    PROFIT = (
        f"(unit|line|item|net|gross)?(profit|gewinn|deckungsbeitrag|benefice|beneficio|lucro){_EACH}{_MONEY}",
    )
    MARGIN = (f"(unit|line|item|net|gross)?(margin|marge|margen|margine){_EACH}{_MONEY}",)
    PRICE = (
        f"{_OF_LINE}(unit|sales?|sell|selling|net|einzel|stuck|stueck|verkaufs|vk)?{_PRICE}{_EACH}{_MONEY}",
        f"(list|retail|base|regular|shelf|listen){_PRICE}{_MONEY}|msrp|rrp|pvp",
    )
    COST = (
        f"{_OF_LINE}(unit|standard|std|base|supply|supplier|vendor|wholesale|purchase|landed|avg|average)?"
        f"{_COST}{_PRICE}?{_EACH}{_MONEY}"
        f"|(purchase|buy|buying|supplier|vendor|wholesale|einkaufs|ek|inkoop){_PRICE}{_MONEY}|prixd?achat|precio(de)?(compra|coste|costo)",
        f"(total|ext|extended){_OF_LINE}{_COST}{_MONEY}|{_OF_LINE}{_COST}{_SUM}{_MONEY}",
    )
    LINE_TOTAL = (
        f"(line|lineitem|item|row|net|sales?|ext|extended)(net)?({_SUM}|revenue){_MONEY}"
        f"|(ext|extended|extsales|total|gesamt){_PRICE}{_MONEY}|linesubtotal",
        f"({_SUM}|totalamount|grossamount|subtotal|sales|totalsales|revenue|spend|netpaid|betrag|summe|umsatz|gesamt"
        f"|montant|importe|importo|valor|totale|bedrag){_MONEY}",
    )
    BASKET_TOTAL = (
        f"({_ORDER}|grand)(sub)?{_SUM}{_MONEY}|{_ORDER}(line|item|unit)s?count",
        f"((sub|net|gross)?{_SUM}|(total|subtotal|gesamt)({_PRICE}|{_SUM}|due|betrag|qty|quantity|items|units)|betrag"
        f"|summe|montant|importe|totale){_MONEY}|(line|item|unit)s?count|(n|num)(lines|items|units)",
    )
    DISCOUNT = (
        f"(line|lineitem|item|order|total|unitprice)?(discounts?|disc|coupon|rabatt|remise|descuento|desconto|sconto"
        f"|korting)({_SUM}|pct|percent|percentage|rate)?{_MONEY}",
    )
    TAX = (
        f"(line|sales|total)?(tax|taxes|vat|gst|mwst|ust|tva|iva|btw)({_SUM}|pct|percent|rate|satz)?{_MONEY}",
    )
    SHIPPING = (
        f"(total)?(shipping|delivery|freight|postage|versand|porto|envio)(fee|charge|kosten|cost|{_PRICE}|{_SUM})?{_MONEY}",
    )
    LINE_NUMBER = (
        f"({_ORDER})?(line|lineitem|row|pos|position|positions|ligne|linea|riga|regel|seq|sequence)({_ID}|seq)?"
        f"|{_ID}(ligne|linea|riga)|{_ORDER}item{_ID}|addtocartorder",
    )
    LABEL = (
        f"({_PRODUCT}|lineitem|sku)(name|title|label|bezeichnung)|(nom|nombre|nome)(de|du)?{_PRODUCT}",
        f"name|title|label|bezeichnung|nom|libelle|designation|nombre|nome|naam|{_PRODUCT}",
        f"({_PRODUCT}|sku)?(description|desc|descr|beschreibung|descripcion|descricao|descrizione|omschrijving)",
    )
    CATEGORY = (
        f"{_PRODUCT}?(sub)?(category|department|dept|aisle|brand|family|kategorie|warengruppe|marke|categorie|rayon"
        f"|marque|categoria|marca)({_ID}|name)?|{_PRODUCT}(type|group|line|class)",
    )
    DATE = (
        f"({_ORDER}|ordered|sold|purchased|invoiced|placed)(purchase)?{_WHEN}|(date|fecha|data)(de|of)?{_ORDER}",
        "date|datetime|timestamp|ts|day|time|businessdate|datum|fecha|data",
        f"(created|processed|paid){_WHEN}|datecreated",
    )
    STORE = (
        _key("(store|shop|branch|outlet|filiale?|magasin|tienda|loja|negozio|winkel)"),
        "(store|shop|branch)name",
    )
    TILL = (_key("(till|register|terminal|lane|kasse|kassen|caisse|caja)"),)
    CHANNEL = ("(sales)?channel|currency(code)?|waehrung|wahrung",)
    OWN_KEY = (f"(entity)?{_ID}",)

    BASKETS_TABLE = (f"(dim|fact|fct|tbl|stg|olist)?{_ORDER}(s|e|en)?(headers?|head|kopf|dataset)?",)
    ITEMS_TABLE = (
        f"(dim|tbl|stg|olist)?({_PRODUCT}|sku|catalog|catalogue|variant|track)(s|e|en)?(master|dataset)?",
    )
    PROFITS_TABLE = (f"(unit|{_PRODUCT})?(profit|margin)s?",)


CHARGE = re.compile(
    r"(?i)\b(postage|porto|versandkosten|frais de port|gastos de env[ií]o|fees?|surcharge|gratuity)\b"
    r"|\b(shipping|delivery|carriage|freight|charges?)\s*$"
)
"""The name of an item that is a charge, and no product."""


@cache
def word(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if c.isalnum())


def words(names: Sequence[str]) -> list[str]:
    """A table's column names as words, without a short prefix that they all share, as in l_orderkey."""
    prefixes = {name.lower().partition("_")[0] if "_" in name[:4] else "" for name in names}
    shared = (
        len(names) > 2 and len(prefixes) == 1 and prefixes != {""} and not rank(Meaning.OWN_KEY, *prefixes)
    )
    return [word(name.partition("_")[2] if shared else name) for name in names]


@cache
def rank(meaning: Meaning, text: str) -> int:
    """From 1, how surely a word has this meaning. 0 if it has not."""
    return next((n for n, pattern in enumerate(meaning.value, 1) if re.fullmatch(pattern, text)), 0)
