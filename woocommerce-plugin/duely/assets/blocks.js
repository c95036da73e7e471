// Shows the recurring terms under the totals of the cart and checkout blocks. The shop writes the words.
(() => {
  const { createElement: element } = wp.element;
  const { ExperimentalOrderMeta, TotalsItem, TotalsWrapper } = wc.blocksCheckout;

  const Terms = ({ extensions }) =>
    (extensions.duely?.subscriptions ?? []).map(({ title, total, details }, key) =>
      element(
        TotalsWrapper,
        { key, className: 'duely-terms' },
        element(TotalsItem, {
          label: title,
          value: element('strong', null, total),
          description: details.map((detail, key) => element('div', { key }, detail)),
        }),
      ),
    );

  wp.plugins.registerPlugin('duely', {
    scope: 'woocommerce-checkout',
    render: () => element(ExperimentalOrderMeta, null, element(Terms)),
  });
})();
